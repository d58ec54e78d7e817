#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schemas/value.h"

namespace connectors {

/// Keeps a column's values out of the log.
struct ColumnRule {
  enum class Action { kExclude, kNull, kText, kHash };

  std::string pattern;  ///< schema.table.column, in which * stands for any run of characters.
  Action action = Action::kExclude;
  std::string argument;  ///< The fixed text, or the key of the hash.

  bool operator==(const ColumnRule&) const = default;
};

/// The rules that cover the columns of one table, by column.
using ColumnRules = std::map<std::string, ColumnRule>;

/// Whether events need anything of the column's values. If not, they are not read.
bool needs_values(const ColumnRules& rules, const std::string& column);

/// Turns a table's rows as the database has them into rows as events have them. It does no I/O. For one thread.
///
/// A null stays null under every mask. Fixed text and a hash make the column's type text. The hash is HMAC-SHA256 of
/// PostgreSQL's text for the value, in hexadecimal. Money in another currency than the dollar becomes a plain amount.
class Projection {
 public:
  /// Fails if the rules would leave the table's rows without an identity.
  static base::Result<Projection> plan(const schemas::TableSchema& table, const ColumnRules& rules);

  /// The shape of the rows that apply() gives.
  [[nodiscard]] const schemas::TableSchema& schema() const { return schema_; }
  [[nodiscard]] bool changes_nothing() const { return changes_nothing_; }

  /// `row` has the columns of the table that was planned for. The result lasts as long as `row`, and until the next
  /// call.
  std::span<schemas::Cell> apply(schemas::Row row);

 private:
  struct Step {
    size_t from = 0;
    std::optional<ColumnRule> rule;
    std::optional<int32_t> money_digits;
    std::string text;  ///< Of the last cell, if the step made it.
  };

  Projection() = default;
  void project_identities(const schemas::TableSchema& table);

  schemas::TableSchema schema_;
  bool changes_nothing_ = true;
  std::vector<Step> steps_;
  std::vector<schemas::Cell> cells_;
};

}  // namespace connectors
