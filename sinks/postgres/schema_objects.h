#pragma once

#include "sinks/database/target.h"

namespace sinks::postgres {

/// The defaults, constraints, indexes and parents that a PostgreSQL target's tables should have: the source's, and any
/// of the user's that were dropped for a copy. The table waltide.extras lists them, with the statements that create and
/// drop them.
///
/// The source's catalog runs ahead of its events or behind them, so one of the source's may reject a row that is right.
/// It is then dropped, and made again once the rows allow. Unless it says otherwise, a function needs an open
/// transaction.
class SchemaObjects {
 public:
  /// `connection` must outlive it. `triggers_disabled` says that foreign keys do not fire for it.
  SchemaObjects(base::pg::Connection& connection, bool triggers_disabled)
      : connection_(connection), triggers_disabled_(triggers_disabled) {}

  /// These four are as in database::Target. build() and unbuilt() run outside any transaction.
  base::Result<> plan(const database::Table* before, const database::Table& table);
  base::Result<bool> build(std::span<const database::Table* const> tables, bool all);
  base::Result<std::vector<database::UnbuiltObject>> unbuilt(std::span<const database::Table* const> tables,
                                                             bool at_cutover);
  base::Result<bool> relax_constraint(const database::Table& table, database::Fault fault, const base::Error& error,
                                      bool sweeping);

  /// Lists the objects of a table that has just been renamed under its new name, so that they are not built again.
  base::Result<> rename(const database::Table& before, const database::Table& table);
  /// Drops for now what would keep a column from being dropped or retyped.
  base::Result<> release(const database::Table& table, const std::string& column);
  /// Gives a column the collation that was planned for it, if any, without waiting for build().
  base::Result<> collate_now(const database::Table& table, const std::string& column);
  /// Drops for now the foreign keys from or to the table, or those that involve `columns` of it. True if there were
  /// any.
  base::Result<bool> set_aside_foreign_keys(const schemas::TableName& table,
                                            const std::optional<std::vector<std::string>>& columns);
  /// Makes them again, which checks all rows.
  base::Result<> restore_foreign_keys(const schemas::TableName& table);
  /// Needs no transaction.
  base::Result<bool> has_foreign_keys_aside(const schemas::TableName& table);

 private:
  struct Retry {
    base::Instant at;
    base::Millis pause{500};
  };

  base::Result<> create_list();
  base::Result<> add(const database::Table& table, const schemas::SchemaObject& schema_object, bool is_new);
  base::Result<std::string> free_name(const database::Table& table, const schemas::SchemaObject& schema_object);
  base::Result<std::string> moved_default(const database::Table& table, const schemas::SchemaObject& schema_object);
  /// `rows` are of item, kind and drop_sql.
  base::Result<> drop(const schemas::TableName& table, const base::pg::Rows& rows, bool for_good);
  base::Result<> record_user_object(const std::string& place, const std::string& other,
                                    schemas::SchemaObject schema_object, const std::string& make);
  base::Result<> finish(const std::string& place, const std::string& item);
  base::Result<bool> build_one(const std::string& place, const std::string& item, schemas::SchemaObject::Kind kind,
                               const std::string& what);

  base::pg::Connection& connection_;
  const bool triggers_disabled_;
  std::map<std::string, Retry> retries_;
};

}  // namespace sinks::postgres
