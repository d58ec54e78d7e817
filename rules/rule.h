#pragma once

#include <memory>
#include <set>

#include "rules/change.h"

namespace rules {

struct Node;

/// The result of testing a change against a rule. As in SQL, NULL is no match.
struct Verdict {
  bool matches = false;
  std::optional<base::Error> undecided;  ///< Why there is no answer, if there is none.
  bool lacks_value = false;              ///< It is undecided because the event does not hold a column.
};

/// A rule that fits one version of one table. Cheap to copy, and thread-safe.
class BoundRule {
 public:
  explicit BoundRule(std::shared_ptr<const Node> root) : root_(std::move(root)) {}

  [[nodiscard]] Verdict test(const Change& change) const;

  /// Whether the update changed none of the columns that the rule reads, even if their values are not in the event.
  [[nodiscard]] bool is_untouched_by(const Change& update) const;

  /// A column that it reads and that is not in the key of `table`, the table that it was bound to.
  [[nodiscard]] std::optional<std::string> non_key_column(const schemas::TableSchema& table) const;

 private:
  std::shared_ptr<const Node> root_;
};

/// A condition on a change, in the subset of SQL that docs/reference/rules.md describes. Cheap to copy, and
/// thread-safe. Its errors are kUsage, and point at the mistake.
class Rule {
 public:
  static base::Result<Rule> parse(std::string_view text);

  /// The rule that holds where both do.
  static base::Result<Rule> both(const Rule& one, const Rule& other);

  /// Checks its names and types against a table, and that it does not compare a masked column as if it were real.
  base::Result<> check(const schemas::TableSchema& table) const;
  base::Result<BoundRule> bind(const schemas::TableSchema& table, const LookupShapes& lookups = {}) const;

  /// Whether the only reason that check() fails is a test of a masked column.
  [[nodiscard]] bool tests_masked_column(const schemas::TableSchema& table, const LookupShapes& lookups = {}) const;
  /// Whether it uses old.x, event.old or changed().
  [[nodiscard]] bool needs_old_row() const;
  [[nodiscard]] bool uses_transaction() const;
  [[nodiscard]] bool uses_lookups() const;
  void collect_columns(std::set<ColumnName>& names) const;
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Rule(std::string_view text, std::shared_ptr<const Node> root) : text_(text), root_(std::move(root)) {}

  std::string text_;
  std::shared_ptr<const Node> root_;
};

}  // namespace rules
