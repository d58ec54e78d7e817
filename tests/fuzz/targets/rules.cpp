// A rule. It is refused as a mistake of the user's, or else it answers for each change, and never as its negation does.

#include "base/assert.h"
#include "rules/rule.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/targets/sample_table.h"

namespace fuzz {
namespace {

base::Result<rules::BoundRule> bound(std::string_view text) {
  static const schemas::TableSchema kTable = sample_table();
  WT_ASSIGN(const rules::Rule rule, rules::Rule::parse(text));
  return rule.bind(kTable);
}

void run(std::string_view input) {
  const auto rule = bound(input);
  WT_ASSERT(rule || rule.error().kind == base::ErrorKind::kUsage);
  if (!rule) return;
  const auto negation = bound(fmt::format("not ({}\n)", input));
  for (const rules::Change& change : sample_changes()) {
    const bool matches = rule->test(change).matches;
    WT_ASSERT(!matches || !negation || !negation->test(change).matches);
    if (change.op == schemas::Op::kUpdate) std::ignore = rule->is_untouched_by(change);
  }
}

std::vector<std::string> seeds() {
  return {"price * 2 - id / 3 % 4 >= -1.5e2 and not sold",
          "name like 'caf_%' or name not in ('a', 'b''c') or \"name\" is null",
          "old.price is distinct from price and changed(name, weight)",
          "data->'a'->>1 = 'b' and data->'c'->'d' > 5",
          "day between '2020-01-01' and '2030-01-01' and seen < '2026-01-02T04:00:00+01:00'",
          "weight + 1 <> price and (sold = true or tags is not null)"};
}

}  // namespace

const Target kRules{"rules", run, seeds};

}  // namespace fuzz
