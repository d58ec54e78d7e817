#include "app/api/component_routes.h"

#include "app/api/backfill.h"
#include "app/api/component_control.h"
#include "app/api/resync.h"
#include "app/http/request_keys.h"
#include "app/pipeline/point_in_time.h"
#include "app/runtime/status/component_status.h"
#include "sinks/hook/admin/hook_admin.h"
#include "sinks/hook/kind/kind.h"
#include "sinks/registry/registry.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using sinks::hook::HookAdmin;

constexpr base::Seconds kAcceptGapTimeout{5};
constexpr size_t kListedLetters = 1000;

/// A source or sink to act on.
struct Subject {
  Component component;
  sinks::HookOptions hook_options;  ///< If it is a hook.
  bool has_settings = false;        ///< Otherwise `hook_options` has only what the outline tells.

  [[nodiscard]] const std::string& name() const { return component.spec.name; }
};

Subject subject_of(const ComponentSpec& spec) {
  const sinks::hook::HookConfig* hook = spec.sink ? sinks::hook::HookConfig::of(*spec.sink) : nullptr;
  if (hook != nullptr) return {spec.component, hook->options(), true};
  return {spec.component, sinks::hook::options_from_summary(spec.component.summary), false};
}

Result<std::unique_ptr<HookAdmin>> open_hook_admin(const Supervisor& supervisor, const Subject& subject) {
  if (subject.component.is_hook())
    return HookAdmin::open(supervisor.client(), subject.component.spec, subject.hook_options);
  return base::bad_usage("{} {} is not a {} sink", subject.component.kind(), subject.name(),
                         sinks::kind_titles(sinks::hook::is_hook_kind))
      .fix("name one that is; to copy tables into a database again, use `waltide backfill`");
}

Result<Json> resync(Supervisor& supervisor, const Subject& subject, const Json& request) {
  if (!subject.component.is_source()) {
    const std::vector<std::string> sources = subject.component.spec.sources();
    return base::bad_usage("{} is a sink", subject.name())
        .fix("{}", sources.empty()
                       ? "to send its records again, use `waltide replay`"
                       : "use `waltide backfill` for this sink alone, or name its source, " + sources.front());
  }
  if (request.has("tables") && request["tables"].type() != Json::Type::kArray)
    return base::bad_usage("`tables` is not a list");
  return resync_tables(supervisor.client(), subject.name(), request["tables"].texts());
}

Result<Json> backfill(Supervisor& supervisor, const Subject& subject, const Json& request) {
  if (request.has("tables") && request["tables"].type() != Json::Type::kArray)
    return base::bad_usage("`tables` is not a list");
  if (!request["where"].is_null() && request["where"].type() != Json::Type::kString)
    return base::bad_usage("`where` is not a string");
  return backfill_sink(supervisor.client(), subject.component, request["tables"].texts(), request["where"].text());
}

Result<Json> pause(Supervisor& supervisor, const Subject& subject, const Json& /*request*/) {
  WT_TRY(pause_component(supervisor, subject.component));
  return Json::object({{"name", subject.name()}, {"kind", subject.component.kind()}, {"paused", true}});
}

/// As the sink's workers see them.
Json open_gaps(Supervisor& supervisor, const Component& component) {
  Json gaps = Json::array();
  for (const auto& [node, report] : task_reports(component.id(), supervisor.snapshot(), supervisor.options().node)) {
    const auto* hook = report.status.details_as<sinks::hook::HookStatus>();
    if (hook == nullptr || hook->gaps.empty()) continue;
    for (const sinks::hook::GapStatus& gap : hook->gaps) gaps.push(gap.to_json());
    break;
  }
  return gaps;
}

Result<Json> accept_gaps(Supervisor& supervisor, const Subject& subject) {
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(const std::vector<sinks::hook::Gap> gaps, hook_admin->accept_gaps());
  Json accepted = Json::array();
  for (const sinks::hook::Gap& gap : gaps) accepted.push(gap.status().to_json());
  WT_TRY(await(kAcceptGapTimeout, [&] { return open_gaps(supervisor, subject.component).items().empty(); }));
  return accepted;
}

Result<Json> resume(Supervisor& supervisor, const Subject& subject, const Json& request) {
  Json answer = Json::object({{"name", subject.name()}, {"kind", subject.component.kind()}, {"paused", false}});
  if (request["accept_gap"].boolean() && subject.component.is_hook()) {
    WT_ASSIGN(Json accepted, accept_gaps(supervisor, subject));
    answer.set("accepted_gaps", std::move(accepted));
  }
  WT_TRY(resume_component(supervisor, subject.component));
  answer.set("open_gaps", open_gaps(supervisor, subject.component));
  return answer;
}

Result<int64_t> since_of(const Json& request) {
  const Json& since = request["since"];
  if (since.type() == Json::Type::kNumber) return since.integer();
  if (since.text() == "start" || since.text() == "earliest" || since.text() == "beginning") return 0;
  Result<int64_t> moment = parse_point_in_time(since.text(), base::unix_ms());
  if (!moment) moment.error().fix += ", or start";
  return moment;
}

Result<Json> count_replay(Supervisor& supervisor, const Subject& subject, const Json& request) {
  WT_ASSIGN(const int64_t since_ms, since_of(request));
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(const HookAdmin::ReplayCount count, hook_admin->count_replay(since_ms));
  return Json::object({{"name", subject.name()},
                       {"since_ms", since_ms},
                       {"events", count.events},
                       {"exact", count.exact && subject.has_settings}});
}

Result<Json> replay(Supervisor& supervisor, const Subject& subject, const Json& request) {
  WT_ASSIGN(const int64_t since_ms, since_of(request));
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_TRY(hook_admin->replay(since_ms));
  return Json::object({{"name", subject.name()}, {"since_ms", since_ms}});
}

Result<Json> list_dead(Supervisor& supervisor, const Subject& subject, const Json& request) {
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  WT_ASSIGN(HookAdmin::DeadLetterList letters,
            hook_admin->list_dead(request.has("limit") ? request["limit"].unsigned_integer() : kListedLetters));
  return Json::object(
      {{"name", subject.name()}, {"total", letters.total}, {"letters", Json::array(std::move(letters.oldest))}});
}

template <Result<int64_t> (HookAdmin::*kSettle)(const std::set<std::string>&)>
Result<Json> resolve_dead_letters(Supervisor& supervisor, const Subject& subject, const Json& request) {
  if (request.has("ids") && request["ids"].type() != Json::Type::kArray) return base::bad_usage("ids must be a list");
  // Two concurrent retries would both send the same dead letter.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  WT_ASSIGN(const auto hook_admin, open_hook_admin(supervisor, subject));
  const std::vector<std::string> ids = request["ids"].texts();
  WT_ASSIGN(const int64_t count, (*hook_admin.*kSettle)({ids.begin(), ids.end()}));
  return Json::object({{"name", subject.name()}, {"count", count}});
}

}  // namespace

void add_supervisor_actions(HttpServer::Routes& routes, Supervisor& supervisor) {
  const auto add = [&](const char* path, Result<Json> (*act)(Supervisor&, const Subject&, const Json&),
                       std::vector<std::string> keys, const std::vector<std::string>& switches = {}) {
    keys.emplace_back("name");
    routes.post[path] = action([&supervisor, act, keys, switches](const Json& request) -> Result<Json> {
      WT_TRY(expect_keys(request, keys, switches));
      WT_ASSIGN(const ComponentSpec spec, find_component(supervisor.snapshot(), request["name"].text()));
      return act(supervisor, subject_of(spec), request);
    });
  };
  routes.needs["/v1/replay/count"] = routes.needs["/v1/dead/list"] = HttpServer::Permission::kRead;
  add("/v1/resync", resync, {"tables"});
  add("/v1/backfill", backfill, {"tables", "where"});
  add("/v1/pause", pause, {});
  add("/v1/resume", resume, {}, {"accept_gap"});
  add("/v1/replay/count", count_replay, {"since"});
  add("/v1/replay", replay, {"since"});
  add("/v1/dead/list", list_dead, {"limit"});
  add("/v1/dead/retry", resolve_dead_letters<&HookAdmin::retry_dead>, {"ids"});
  add("/v1/dead/drop", resolve_dead_letters<&HookAdmin::drop_dead>, {"ids"});
}

}  // namespace app
