#include "sinks/hook/render/filter.h"

#include <algorithm>
#include <set>

#include "sinks/hook/render/bound_hook.h"

namespace sinks {
namespace {

using rules::Change;
using rules::Verdict;
using schemas::Op;

bool refutes(const Verdict& verdict) { return !verdict.matches && !verdict.undecided; }
bool fails(const Verdict& verdict) { return verdict.undecided && !verdict.lacks_value; }

}  // namespace

namespace hook {

bool takes(const HookFilter& filter, Op op) {
  if (op == Op::kRead && filter.initial) return true;
  if (op == Op::kDelete && filter.becomes) return false;
  if (!filter.ops.empty()) return std::ranges::count(filter.ops, op) > 0;
  // Rules are about rows and a truncate has none, so a hook with a rule gets truncates only by asking for them.
  return op != Op::kRead && (op != Op::kTruncate || (!filter.where && !filter.becomes));
}

bool tests_old_rows(const HookFilter& filter) {
  return filter.becomes || (filter.where && filter.where->needs_old_row());
}

bool needs_whole_rows(const HookOptions& options) {
  if (tests_old_rows(options.filter)) return true;
  if (!takes(options.filter, Op::kUpdate) && !takes(options.filter, Op::kDelete)) return false;
  std::set<rules::ColumnName> shown;
  for (const auto& [setting, source] : all_templates_of(options).value_or(Templates())) source.collect_columns(shown);
  return !shown.empty();
}

SinkSummary summary_of(const HookOptions& options) {
  return {options.workers, options.dead_letter_after.has_value(), options.start_earliest,
          takes(options.filter, Op::kRead), needs_whole_rows(options)};
}

base::Result<Decision> BoundFilter::decide(const Change& change) const {
  if (change.op == Op::kTruncate) return Decision::kSend;
  const Verdict selected = where ? where->test(change) : Verdict{true};
  if (refutes(selected)) return Decision::kSkip;

  Verdict matched_before;
  if (becomes && change.op == Op::kUpdate) {
    if (becomes->is_untouched_by(change)) return Decision::kSkip;
    Change old_row = change;
    old_row.after.reset();
    matched_before = becomes->test(old_row);
  }
  const Verdict matches_now = becomes ? becomes->test(change) : Verdict{true};
  const bool ends = resolves && matched_before.matches && refutes(matches_now);
  const bool may_end =
      resolves && (matched_before.matches || matched_before.lacks_value) && !matches_now.matches && !fails(matches_now);
  if (!ends && (matched_before.matches || refutes(matches_now))) return may_end ? Decision::kUnknown : Decision::kSkip;

  if (fails(selected)) return base::within(*selected.undecided, "cannot decide where");
  if (fails(matches_now)) return base::within(*matches_now.undecided, "cannot decide becomes");
  if (fails(matched_before)) return base::within(*matched_before.undecided, "cannot decide becomes for the old row");
  if (ends) return Decision::kResolve;
  if (matches_now.undecided || matched_before.undecided) return Decision::kUnknown;
  return selected.undecided ? Decision::kSendOldUnknown : Decision::kSend;
}

}  // namespace hook
}  // namespace sinks
