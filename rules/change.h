#pragma once

#include "rules/lookup.h"
#include "schemas/event.h"

namespace rules {

/// What rules and templates see of one event. It borrows everything.
struct Change {
  schemas::Op op = schemas::Op::kInsert;
  std::optional<schemas::Row> before;
  std::optional<schemas::Row> after;
  std::string_view id;
  bool old_unknown = false;
  bool resolved = false;
  bool is_under_new_key = false;  ///< The update's receiver has no row under its key yet, so changed() is true of it.
  std::string_view transaction;   ///< As JSON, for a hook that sends whole transactions. Otherwise empty.
  const LookupResults* lookups = nullptr;  ///< Null if they have not been run, and their values are then unknown.

  /// A column of the old row. NULL for an insert, a copied row and a truncate.
  [[nodiscard]] schemas::Cell old_cell(size_t column) const {
    if (before) return (*before)[column];
    return op == schemas::Op::kUpdate || op == schemas::Op::kDelete ? schemas::Cell() : schemas::Cell::null();
  }

  /// A column of the new row, or of the old one if there is no new one. A value that an update left out did not
  /// change, so the old row supplies it if it can.
  [[nodiscard]] schemas::Cell cell(size_t column) const {
    if (after && ((*after)[column].known() || op != schemas::Op::kUpdate)) return (*after)[column];
    return old_cell(column);
  }
};

/// A column as a rule or a template names it.
struct ColumnName {
  std::string text;  ///< In lower case unless it is quoted.
  bool quoted = false;

  auto operator<=>(const ColumnName&) const = default;
};

/// What event.row and the like count as among the names that a rule uses. No column of a table can be called so. A row
/// that is made from a JSON record has the whole record in a column of this name.
inline constexpr std::string_view kWholeRow{"\0", 1};

/// The type of a column that is always NULL, and so fits wherever it is used.
inline constexpr std::string_view kAbsentType = "unknown";

/// How insert, update, delete, truncate and read are written in a pipeline file.
std::string_view op_name(schemas::Op op);

}  // namespace rules
