#include "app/preview/preview.h"

#include <algorithm>
#include <array>
#include <utility>

#include "app/preview/concealment.h"
#include "base/text/text.h"
#include "sinks/hook/kind/kind.h"

namespace app {
namespace {

using base::Json;
using sinks::hook::DryRun;

struct SkipName {
  const char* reason;
  const char* text;  ///< Follows a number.
};

/// In the order of sinks::hook::SkipReason.
constexpr auto kSkipNames = std::to_array<SkipName>({
    {"ops", "left out by `ops`"},
    {"copied_row", "copied, which needs `initial: true`"},
    {"repeated_copy", "copied again, which no hook gets"},
    {"other_table", "of another table that had this name"},
    {"rule", "left out by the rule"},
    {"unknown_value", "lacking an old value that `becomes` needs"},
});

Json skips_json(const DryRun& run) {
  Json skips = Json::array();
  const auto add = [&](const SkipName& name, int64_t count) {
    if (count > 0) skips.push(Json::object({{"reason", name.reason}, {"count", count}, {"text", name.text}}));
  };
  for (const auto& [reason, count] : run.skipped) add(kSkipNames.at(std::to_underlying(reason)), count);
  add({"cooldown", "silenced by `cooldown`"}, run.silenced);
  return skips;
}

Json request_json(const DryRun::Request& request, const Draft& draft, size_t most_body_bytes) {
  Json headers = Json::array();
  for (const auto& [name, value] : request.http.headers) {
    // It was not made with the sink's key, and one that was would let the request be replayed.
    const bool is_signature = name == "webhook-signature";
    headers.push(
        Json::object({{"name", name}, {"value", is_signature ? std::string(kHiddenVariable) : draft.restore(value)}}));
  }
  const std::string body = draft.restore(request.http.body);
  return Json::object({{"method", request.http.method},
                       {"url", draft.restore(request.http.url)},
                       {"headers", std::move(headers)},
                       {"body", base::abbreviate(body, most_body_bytes)},
                       {"body_is_cut", body.size() > most_body_bytes},
                       {"events", request.events},
                       {"ts_ms", request.ms}});
}

Json report_json(const DryRun& run, const Draft& draft, size_t most_body_bytes) {
  Json requests = Json::array();
  for (const DryRun::Request& request : run.requests) requests.push(request_json(request, draft, most_body_bytes));
  Json errors = Json::array();
  for (const base::Error& error : run.errors)
    errors.push(Json::object({{"message", draft.restore(error.message)}, {"fix", draft.restore(error.fix)}}));
  return Json::object({{"read", run.read},
                       {"matched", run.matched},
                       {"skipped", run.read - run.matched - run.failed},
                       {"failed", run.failed},
                       {"skips", skips_json(run)},
                       {"from_ms", run.read == 0 ? Json() : run.from_ms},
                       {"to_ms", run.read == 0 ? Json() : run.to_ms},
                       {"request_count", run.request_count},
                       {"requests", std::move(requests)},
                       {"errors", std::move(errors)},
                       {"notes", Json::array_of(run.notes)}});
}

}  // namespace

std::expected<Json, DraftProblem> preview_hook(const stream::Client& client, const PreviewQuery& query) {
  Draft draft(query.written, query.environment);
  const base::Result<Sink> sink = draft.read(query.sink, query.pipeline);
  if (!sink) return std::unexpected(draft.locate(sink.error()));
  for (const std::string& topic : sink->spec.topics) {
    if (query.reads_own_topics || !topic.starts_with("_waltide.")) continue;
    return std::unexpected(
        DraftProblem{"from", base::bad_usage("topic {} is Waltide's own, so it is not read here", topic)
                                 .fix("preview it from the command line")
                                 .error()});
  }
  sinks::HookOptions options = sinks::hook::HookConfig::of(*sink)->options();
  if (query.find_registry && !sink->spec.topics.empty()) {
    base::Result<stream::RegistryAddress> registry = query.find_registry(sink->spec.topics);
    if (!registry) return std::unexpected(DraftProblem{"registry", registry.error()});
    options.registry = *std::move(registry);
  }
  const base::Result<DryRun> run = sinks::hook::dry_run(client, sink->spec, options, query.limits);
  if (!run) return std::unexpected(draft.locate(run.error()));
  return report_json(*run, draft, query.most_body_bytes);
}

}  // namespace app
