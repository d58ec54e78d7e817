#pragma once

/// How two versions of a table relate: which columns are the same, and what the rows of one are in the other. The
/// source, the row store and database sinks all go by this, so they agree on what a schema change did to a row. No I/O.

#include <span>

#include "schemas/table.h"
#include "schemas/value.h"

namespace schemas {

/// Whether both are versions of one table, and have their columns' identities.
bool share_identities(const TableSchema& one, const TableSchema& other);

/// For each column of `to`, the same column in `from`: by attnum if they share identities, and otherwise by name.
std::vector<std::optional<size_t>> trace_columns(const TableSchema& from, const TableSchema& to);
/// The same for the columns of its key, given those `origins`. A new column has SIZE_MAX.
std::vector<size_t> trace_key(const TableSchema& to, std::span<const std::optional<size_t>> origins);

/// Whether a value of the first type is one of the second, with the same text: the type is the same, wider or renamed.
/// An OID of zero is not known.
bool keeps_text(std::string_view from_type, uint32_t from_oid, std::string_view to_type, uint32_t to_oid);
bool keeps_text(const TableSchema& from, size_t from_column, const TableSchema& to, size_t to_column);

/// Whether a table that holds rows of `from` can be altered to hold them as `to`. If not, it needs a copy.
bool keeps_rows(const TableSchema& from, const TableSchema& to);

/// The enum that is the column's type, perhaps through a domain. Null for any other type, and for an array.
const UserType* enum_of(const TableSchema& table, const Column& column);

/// The label in `to`, by each label of `from` that has another name there. Either may be null.
std::map<std::string, std::string, std::less<>> renamed_labels(const UserType* from, const UserType* to);

/// Adds to the `renamed_columns` and `renamed_labels` of `table` the names that its columns and labels have or had in
/// `other`, an earlier or later version. A name that `table` itself uses keeps its meaning.
void add_names_from(const TableSchema& other, TableSchema& table);

/// Reads the rows of one version as those of another.
class RowMapping {
 public:
  /// It keeps no reference to either.
  RowMapping(const TableSchema& from, const TableSchema& to);

  /// What a row of `from` has in a column of `to`. It is unknown if the column has another type there that changes its
  /// text. It lasts as long as the row and the mapping.
  [[nodiscard]] Cell cell(Row row, size_t column) const;
  [[nodiscard]] size_t size() const { return columns_.size(); }
  [[nodiscard]] bool changes_nothing() const { return changes_nothing_; }

 private:
  struct Origin {
    std::optional<size_t> place;
    bool is_converted = false;
    std::optional<std::string> missing_value;
    std::map<std::string, std::string, std::less<>> labels;
  };

  std::vector<Origin> columns_;
  bool changes_nothing_;
};

}  // namespace schemas
