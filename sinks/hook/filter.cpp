#include "sinks/hook/filter.h"

#include <algorithm>

namespace sinks {
namespace {

using rules::Change;
using rules::Verdict;
using schemas::Op;

bool refutes(const Verdict& verdict) { return !verdict.matches && !verdict.undecided; }

}  // namespace

base::Result<bool> event_passes(const Rule& where, const schemas::TableSchema& table, Op op,
                                const schemas::DecodedEvent& event) {
  WT_ASSIGN(const rules::BoundRule rule, where.bind(table));
  if (op == Op::kTruncate) return false;
  const Verdict verdict = rule.test({op, event.before, event.after, event.id});
  if (verdict.undecided) return base::within(*verdict.undecided, "cannot decide the rule for event {}", event.id);
  return verdict.matches;
}

namespace hook {

bool takes(const HookFilter& filter, Op op) {
  if (op == Op::kRead && filter.initial) return true;
  if (op == Op::kDelete && filter.becomes) return false;
  if (!filter.ops.empty()) return std::ranges::count(filter.ops, op) > 0;
  // Rules are about rows and a truncate has none, so a hook with a rule gets truncates only by asking for them.
  return op != Op::kRead && (op != Op::kTruncate || (!filter.where && !filter.becomes));
}

base::Result<Decision> BoundFilter::decide(const Change& change) const {
  if (change.op == Op::kTruncate) return Decision::kSend;
  const Verdict selected = where ? where->test(change) : Verdict{true};
  if (refutes(selected)) return Decision::kSkip;

  Verdict matched_before;
  if (becomes && change.op == Op::kUpdate) {
    Change old_row = change;
    old_row.after.reset();
    matched_before = becomes->test(old_row);
  }
  const Verdict matches_now = becomes ? becomes->test(change) : Verdict{true};
  if (matched_before.matches || refutes(matches_now)) return Decision::kSkip;

  if (selected.undecided) return base::within(*selected.undecided, "cannot decide where");
  if (matches_now.undecided) return base::within(*matches_now.undecided, "cannot decide becomes");
  if (!matched_before.undecided) return Decision::kSend;
  if (matched_before.lacks_value) return Decision::kSendOldUnknown;
  return base::within(*matched_before.undecided, "cannot decide becomes for the old row");
}

}  // namespace hook
}  // namespace sinks
