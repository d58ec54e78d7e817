#pragma once

#include <map>

#include "base/postgres/connection.h"
#include "connectors/postgres/wal/pgoutput.h"

namespace connectors::postgres {

/// What the catalog says about some types and all that they are built from.
class TypeCatalog {
 public:
  static base::Result<TypeCatalog> load(base::pg::Connection& connection, const std::vector<Oid>& types);

  /// What format_type() has given as `formatted`, but under the name that the type has here. That function sees a
  /// rename even if the transaction's snapshot does not.
  [[nodiscard]] std::string spell(Oid type, const std::string& formatted) const;

  /// Sets the column's kind, array delimiter and money digits. A type that no longer exists is text.
  void classify(Oid type, schemas::Column& column) const;

  /// Whether it has `money` in a field or a bound, where our sessions print another amount than the database means.
  [[nodiscard]] bool misprints_money(Oid type, bool is_nested = false) const;

  /// Adds the user-defined types that `type` needs to `types`, and to `labels` whatever about them shapes a value's
  /// text.
  void collect(Oid type, std::vector<schemas::UserType>& types, std::vector<std::string>& labels) const;

 private:
  struct Type {
    std::string schema;
    std::string name;
    char kind = 'b';  ///< pg_type.typtype.
    char delimiter = ',';
    Oid element = 0;
    std::vector<Oid> built_from;
    std::string extension;
    std::vector<std::string> parts;
    std::vector<std::string> labels;
    std::string order;
    schemas::TableName multirange;
    std::string quoted_name;
    std::vector<uint32_t> label_oids;
  };

  /// Looks through domains. Null if the type is gone.
  [[nodiscard]] const Type* base_type(Oid& type) const;

  std::map<Oid, Type> types_;
  std::optional<int32_t> money_digits_;
};

/// A PostgreSQL array of OIDs, as text.
std::string oid_array(const std::vector<Oid>& oids);

/// The strings of a JSON array in a query's result. None if it is NULL.
std::vector<std::string> json_texts(const base::pg::Rows& rows, int row, int column);

}  // namespace connectors::postgres
