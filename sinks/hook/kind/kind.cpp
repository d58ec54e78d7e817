#include "sinks/hook/kind/kind.h"

#include <algorithm>

#include "base/config/json_schema.h"
#include "sinks/hook/consume/hook_sink.h"
#include "sinks/hook/kind/checks.h"
#include "sinks/hook/kind/keys.h"
#include "sinks/hook/kind/transaction_checks.h"
#include "sinks/hook/render/filter.h"
#include "sinks/hook/render/target.h"
#include "sinks/hook/render/validation.h"
#include "sinks/hook/status.h"

namespace sinks::hook {
namespace {

constexpr base::Seconds kLongestProbe{15};

}  // namespace

using base::Result;

KindSchema HookKind::schema() const {
  namespace json_schema = base::json_schema;
  base::Json target = json_schema::object(with_delivery_keys(target_keys()), required_keys());
  if (required_keys().size() == 1) target = json_schema::any_of({json_schema::text(), std::move(target)});
  return {"hook", json_schema::properties({{std::string(name()), target_description(), target}}), shared_keys()};
}

Result<std::shared_ptr<const SinkConfig>> HookKind::read(const base::Setting& sink,
                                                         std::span<const SourceSummary> /*sources*/) const {
  WT_ASSIGN(HookOptions options, read_options(*this, sink));
  complete_options(sink, options);
  return std::make_shared<const HookConfig>(std::move(options));
}

std::shared_ptr<const base::StatusDetails> HookKind::read_status(const base::Json& entry) const {
  return HookStatus::from_json(entry);
}

Result<> HookKind::establish_start(const stream::Client& client, const SinkSpec& spec, const SinkSummary& summary,
                                   const FindCurrentPosition& present) const {
  return sinks::establish_start(client, spec, summary, present);
}

bool is_hook_kind(const Kind& kind) { return dynamic_cast<const HookKind*>(&kind) != nullptr; }

SinkSummary HookConfig::summary() const { return summary_of(options_); }

std::unique_ptr<base::Worker> HookConfig::make_worker(const stream::Client& client, const SinkSpec& spec,
                                                      int32_t index) const {
  return make_hook_sink(client, spec, options_, index);
}

std::vector<Finding> HookConfig::check(const CheckContext& context) const {
  std::vector<Finding> findings;
  if (options_.per_transaction) {
    findings = check_transactions(options_, context);
  } else {
    for (const CheckedTable& table : context.tables) check_table(options_, table, findings);
  }
  if (Result<> reached = context.may_connect ? check_endpoint(context.stop) : Result<>(); !reached)
    findings.push_back({.severity = Severity::kProblem, .error = std::move(reached).error()});
  return findings;
}

Result<> HookConfig::check_endpoint(const std::stop_token& stop) const {
  WT_ASSIGN(const std::unique_ptr<Target> target, make_target(options_));
  std::optional<base::HttpRequest> probe = target->probe();
  if (!probe) return {};
  WT_ASSIGN(const auto client,
            base::HttpClient::create(1, std::min<base::Millis>(options_.timeout, kLongestProbe), options_.tls));
  WT_TRY(client->start(0, *std::move(probe)));
  const std::stop_callback wake_on_stop(stop, [&] { client->wake(); });
  while (!stop.stop_requested()) {
    WT_TRY(client->wait(base::now() + kLongestProbe));
    WT_ASSIGN(auto replies, client->advance());
    if (replies.empty()) continue;
    const std::optional<FailedAttempt> failed = target->failure_of(std::move(replies[0].second));
    return failed ? base::Failure(failed->error) : Result<>();
  }
  return base::transient("the check was stopped");
}

Result<> HookConfig::check_plain_topics() const { return validate_for_topics(options_); }

Result<> HookConfig::check_format(const base::Setting& sink, const std::string& source,
                                  const schemas::EventFormat& format) const {
  const auto& skipped = format.traits().skipped_truncates;
  if (!skipped || std::ranges::count(options_.filter.ops, schemas::Op::kTruncate) == 0) return {};
  return sink["ops"].refuse(base::bad_usage("source {} writes no truncates", source).fix("{}", skipped->fix));
}

HookOptions options_from_summary(const SinkSummary& summary) {
  using enum schemas::Op;
  HookOptions options{.filter = {.ops = {kInsert, kUpdate, kDelete, kTruncate}, .initial = summary.wants_first_copy},
                      .start_earliest = summary.starts_earliest};
  if (summary.has_dead_letters) options.dead_letter_after = base::Millis();
  return options;
}

}  // namespace sinks::hook
