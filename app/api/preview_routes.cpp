#include "app/api/preview_routes.h"

#include <algorithm>
#include <atomic>
#include <memory>

#include "app/api/topic_registry.h"
#include "app/http/request_keys.h"
#include "app/pipeline/point_in_time.h"
#include "app/preview/concealment.h"
#include "app/preview/preview.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr int kMaxPreviewsAtOnce = 4;
constexpr int64_t kDefaultPreviewEvents = 1000;
constexpr int64_t kMaxPreviewEvents = 20'000;
constexpr int64_t kDefaultPreviewRequests = 10;
constexpr int64_t kMaxPreviewRequests = 100;
constexpr size_t kMaxPreviewSettingsBytes = 16 << 10;
constexpr size_t kMaxPreviewBodyBytes = 32 << 10;
constexpr size_t kMaxPreviewKeptBytes = 16 << 20;
/// Each can give a whole row, so this bounds the memory that one request takes.
constexpr size_t kMaxPreviewPlaceholders = 200;
constexpr base::Seconds kPreviewTimeout{10};

Result<size_t> preview_limit(const Json& request, const char* key, int64_t fallback, int64_t most) {
  if (request[key].is_null()) return static_cast<size_t>(fallback);
  const auto number = base::parse_number<int64_t>(request[key].text());
  if (number && *number >= 1 && *number <= most) return static_cast<size_t>(*number);
  return base::bad_usage("'{}' must be a whole number from 1 to {}", key, most);
}

size_t placeholders_in(std::string_view text) {
  size_t count = 0;
  for (size_t at = text.find("{{"); at != std::string_view::npos; at = text.find("{{", at + 2)) ++count;
  return count;
}

Result<PreviewQuery> preview_query_of(const Json& request, const ComponentSpecs& specs) {
  WT_TRY(expect_keys(request, {"pipeline", "name", "settings", "events", "since", "count"}));
  PreviewQuery query{.sink = request["name"].text(),
                     .written = request["settings"],
                     .pipeline = {.name = request["pipeline"].text()},
                     .reads_own_topics = false,
                     .most_body_bytes = kMaxPreviewBodyBytes};
  if (query.written.type() != Json::Type::kObject || query.written.dump().size() > kMaxPreviewSettingsBytes)
    return base::bad_usage("'settings' must be a hook's keys as an object, of up to {} kB",
                           kMaxPreviewSettingsBytes >> 10);
  if (placeholders_in(query.written.dump()) > kMaxPreviewPlaceholders) {
    return base::bad_usage("the settings have more than {} placeholders", kMaxPreviewPlaceholders)
        .fix("preview the file from the command line");
  }
  for (std::string* name : {&query.sink, &query.pipeline.name}) {
    if (name->empty()) *name = "preview";
    if (!is_valid_name(*name))
      return base::bad_usage("'pipeline' and 'name' take letters, digits, hyphens and underscores");
  }
  for (const ComponentSpec& spec : specs) {
    if (spec.component.is_source()) query.pipeline.sources.emplace_back().spec.name = spec.component.spec.name;
  }
  WT_ASSIGN(query.limits.events, preview_limit(request, "events", kDefaultPreviewEvents, kMaxPreviewEvents));
  WT_ASSIGN(query.limits.kept, preview_limit(request, "count", kDefaultPreviewRequests, kMaxPreviewRequests));
  if (!request["since"].is_null()) {
    WT_ASSIGN(query.limits.since_ms, parse_point_in_time(request["since"].text(), base::unix_ms(), ""));
  }
  query.limits.kept_bytes = kMaxPreviewKeptBytes;
  query.limits.deadline = base::now() + kPreviewTimeout;
  return query;
}

Result<Json> answer_preview(Supervisor& supervisor, const Json& request) {
  WT_ASSIGN(PreviewQuery query, preview_query_of(request, *supervisor.snapshot().specs));
  query.environment = [](const std::string& /*name*/) { return std::nullopt; };
  query.find_registry = [&](std::span<const std::string> topics) -> Result<stream::RegistryAddress> {
    const std::shared_ptr<const ComponentSpecs> specs = supervisor.snapshot().specs;
    stream::RegistryAddress first = registry_of_topic(*specs, topics.front());
    for (const std::string& topic : topics) {
      if (registry_of_topic(*specs, topic).url != first.url)
        return base::bad_usage("topics {} and {} have different schema registries", topics.front(), topic);
    }
    return first;
  };
  std::expected<Json, DraftProblem> preview = preview_hook(supervisor.client(), query);
  if (preview) return Json::object({{"preview", *std::move(preview)}, {"problem", Json()}});

  DraftProblem& problem = preview.error();
  if (problem.error.kind != base::ErrorKind::kUsage) return base::Failure(problem.error);
  if (problem.error.message.starts_with("variable ")) {
    problem.error.message = "a preview here does not read the node's variables";
    problem.error.fix = "type the value in, or preview the file from the command line";
  }
  return Json::object({{"preview", Json()},
                       {"problem", Json::object({{"setting", problem.setting.empty() ? Json() : problem.setting},
                                                 {"character", problem.character ? *problem.character : Json()},
                                                 {"message", problem.error.message},
                                                 {"fix", problem.error.fix}})}});
}

Result<Json> hook_settings(Supervisor& supervisor, const Json& query) {
  const std::string id = query["pipeline"].text() + "." + query["name"].text();
  const std::shared_ptr<const ComponentSpecs> specs = supervisor.snapshot().specs;
  const auto spec = std::ranges::find(*specs, id, [](const ComponentSpec& each) { return each.component.id(); });
  if (spec == specs->end() || !spec->component.is_hook()) return base::bad_usage("there is no hook {}", id);
  if (!spec->written.is_null()) return Json::object({{"settings", conceal_all(spec->written)}, {"is_complete", true}});

  // Every node knows what a sink reads.
  Json from = Json::array();
  for (const sinks::Selection& selection : spec->component.spec.from)
    from.push(selection.tables == "*" ? selection.source : selection.source + "." + selection.tables);
  for (const std::string& topic : spec->component.spec.topics) from.push("topic:" + topic);
  return Json::object({{"settings", Json::object({{"from", from}, {spec->component.target, kHiddenVariable}})},
                       {"is_complete", false}});
}

}  // namespace

void add_preview_routes(HttpServer::Routes& routes, Supervisor& supervisor) {
  const auto running = std::make_shared<std::atomic<int>>();
  routes.post["/v1/preview"] = action([&supervisor, running](const Json& request) -> Result<Json> {
    Result<Json> answer =
        base::transient("{} previews are running already", kMaxPreviewsAtOnce).fix("try again in a moment");
    if (running->fetch_add(1) < kMaxPreviewsAtOnce) answer = answer_preview(supervisor, request);
    --*running;
    return answer;
  });
  routes.needs["/v1/preview"] = HttpServer::Permission::kRead;
  routes.get["/v1/preview/settings"] =
      action([&supervisor](const Json& query) { return hook_settings(supervisor, query); });
}

}  // namespace app
