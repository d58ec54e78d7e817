#include "rules/truncate_filter.h"

#include <vector>

namespace rules {

bool shows_truncate(const BoundRule& rule, const schemas::TableSchema& table, std::string_view event_id) {
  const std::vector<schemas::Cell> unknown_row(table.columns.size());
  const auto may_match = [&](schemas::Op op) {
    const Verdict verdict = rule.test({.op = op, .before = schemas::Row(unknown_row), .id = event_id});
    return verdict.matches || verdict.undecided.has_value();
  };
  return may_match(schemas::Op::kDelete) || may_match(schemas::Op::kTruncate);
}

}  // namespace rules
