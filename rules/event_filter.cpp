#include "rules/event_filter.h"

namespace rules {

base::Result<bool> event_passes(const Rule& where, const schemas::TableSchema& table, schemas::Op op,
                                const schemas::DecodedEvent& event) {
  WT_ASSIGN(const BoundRule rule, where.bind(table));
  if (op == schemas::Op::kTruncate) return false;
  const Verdict verdict = rule.test({op, event.before, event.after, event.id});
  if (verdict.undecided) return base::within(*verdict.undecided, "cannot decide the rule for event {}", event.id);
  return verdict.matches;
}

}  // namespace rules
