#include "sinks/hook/render/validation.h"

#include <algorithm>

#include "sinks/hook/render/bound_hook.h"
#include "sinks/hook/render/plain_record.h"
#include "sinks/hook/render/target.h"

namespace sinks {
namespace {

using schemas::Op;

constexpr int kMaxConcurrency = 1024;
constexpr std::chrono::minutes kMaxTimeout{10};
constexpr std::chrono::days kLongestWait{365};
constexpr std::chrono::hours kLongestPause{1};

base::Result<> check_range(std::string_view setting, std::optional<base::Millis> value, base::Millis least,
                           base::Millis most, std::string_view range) {
  if (!value || (*value >= least && *value <= most)) return {};
  return base::bad_usage("{} is out of range", setting).fix("choose {}", range);
}

base::Result<> validate_durations(const HookOptions& options) {
  constexpr base::Millis kLeast{1};
  WT_TRY(check_range("timeout", options.timeout, kLeast, kMaxTimeout, "from 1 ms to 10 minutes"));
  WT_TRY(check_range("dead_letter.after", options.dead_letter_after, {}, kLongestWait, "up to 365 days"));
  WT_TRY(check_range("cooldown", options.cooldown, {}, kLongestWait, "up to 365 days"));
  WT_TRY(check_range("max_backoff", options.max_backoff, kLeast, kLongestPause, "from 1 ms to an hour"));
  return check_range("batch.wait", options.batch.value_or(HookBatch()).wait, {}, kLongestPause, "up to an hour");
}

base::Result<> validate_filter(const HookFilter& filter) {
  if (filter.resolves && !filter.becomes) {
    return base::bad_usage("resolved needs becomes, whose end it reports").fix("add becomes, or remove resolved");
  }
  if (filter.resolves && !hook::takes(filter, Op::kUpdate)) {
    return base::bad_usage("resolved can never be sent with these ops").fix("add update to ops");
  }
  if (!filter.becomes) return {};
  if (filter.becomes->uses_lookups()) {
    return base::bad_usage("becomes tests the old row too, but a lookup sees only the present")
        .fix("move that part to where");
  }
  if (filter.becomes->needs_old_row()) {
    return base::bad_usage("becomes tests the old row and the new one in turn, so it cannot use old. or changed()")
        .fix("move that part to where");
  }
  if (std::ranges::none_of(std::array{Op::kInsert, Op::kUpdate, Op::kRead},
                           [&](Op op) { return hook::takes(filter, op); })) {
    return base::bad_usage("becomes can never fire with these ops").fix("add insert or update to ops");
  }
  return {};
}

base::Result<> validate_per_transaction(const HookOptions& options) {
  for (const std::optional<rules::Rule>& rule : {options.filter.where, options.filter.becomes}) {
    if (!rule || !rule->uses_transaction()) continue;
    return base::bad_usage("a rule tests one change at a time, so it cannot use event.transaction")
        .fix("test the change's own columns");
  }
  WT_ASSIGN(const hook::Templates templates, hook::all_templates_of(options));
  for (const auto& [setting, source] : templates) {
    if (options.per_transaction || !source.uses_transaction()) continue;
    return base::bad_usage("{} uses event.transaction, but the sink sends single events", setting)
        .fix("add `per: transaction`");
  }
  if (!options.per_transaction || options.cooldown.value_or(base::Millis()) == base::Millis()) return {};
  return base::bad_usage("cooldown silences a row, but with `per: transaction` a request has many")
      .fix("remove one of the two; rate_limit can space the requests");
}

}  // namespace

base::Result<> validate(const HookOptions& options) {
  if (options.concurrency < 1 || options.concurrency > kMaxConcurrency) {
    return base::bad_usage("concurrency is {}", options.concurrency).fix("choose from 1 to {}", kMaxConcurrency);
  }
  WT_TRY(validate_durations(options));
  WT_TRY(validate_filter(options.filter));
  WT_TRY(validate_per_transaction(options));
  WT_TRY(hook::make_target(options));
  return {};
}

base::Result<> validate_for_topics(const HookOptions& options) {
  const HookFilter& filter = options.filter;
  WT_ASSIGN(const hook::Templates templates, hook::all_templates_of(options));
  const bool old_rows = (filter.where && filter.where->needs_old_row()) ||
                        std::ranges::any_of(templates, [](const auto& entry) { return entry.second.needs_old_row(); });
  if (old_rows || filter.becomes) {
    return base::bad_usage("a plain topic's records have no old row, so becomes, old. and changed() do not apply")
        .fix("use where, on the record's own fields");
  }
  if (options.per_transaction) {
    return base::bad_usage("a plain topic's records are in no transaction, so `per: transaction` does not apply")
        .fix("remove it, or read the topic with another sink");
  }
  if (!filter.ops.empty() || filter.initial) {
    return base::bad_usage("ops and initial do not apply to a plain topic").fix("remove them");
  }
  WT_ASSIGN(const auto fields, hook::fields_of(options));
  const hook::PlainRecord empty("topic", base::Json::object(), fields);
  WT_TRY(hook::BoundHook::make(options, empty.shape()));
  return {};
}

base::Result<> check_hook(const HookOptions& options, const schemas::TableSchema& table) {
  WT_ASSIGN(const hook::BoundHook plan, hook::BoundHook::make(options, table));
  return plan.check_old_rows(options, table);
}

}  // namespace sinks
