#include "app/api/component_routes.h"

#include "app/api/action_subject.h"
#include "app/api/backfill.h"
#include "app/api/component_control.h"
#include "app/api/hook_actions.h"
#include "app/api/request_fields.h"
#include "app/api/resync.h"
#include "app/http/request_keys.h"
#include "base/text/command_text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

Result<TableChoice> table_choice_of(const Json& request) {
  TableChoice choice;
  WT_ASSIGN(choice.patterns, texts_field(request, "tables"));
  if (request.has("shown")) {
    WT_ASSIGN(choice.shown, texts_field(request, "shown"));
  }
  return choice;
}

Result<Json> list_tables(Supervisor& supervisor, const ActionSubject& subject, const Json& /*request*/) {
  const Component& component = subject.component;
  WT_ASSIGN(const std::vector<std::string> tables, component.is_source()
                                                       ? tables_to_resync(supervisor.client(), subject.name())
                                                       : tables_to_backfill(supervisor.client(), component));
  const std::vector<std::string> sources = component.spec.sources();
  return Json::object({{"name", subject.name()},
                       {"tables", Json::array_of(tables)},
                       {"waiting", why_waiting(supervisor, subject, {sources.begin(), sources.end()})}});
}

Result<Json> resync(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  if (!subject.component.is_source()) {
    const std::vector<std::string> sources = subject.component.spec.sources();
    const std::string id = subject.component.id();
    base::Failure refusal = base::bad_usage("{} is a sink", subject.name());
    if (sources.empty())
      return std::move(refusal).fix("to send its records again, run `{}`",
                                    base::waltide_command("replay {} --since start", id));
    return std::move(refusal).fix("run `{}` for this sink alone, or name its source, {}",
                                  base::waltide_command("backfill {}", id), sources.front());
  }
  WT_ASSIGN(const TableChoice choice, table_choice_of(request));
  WT_ASSIGN(Json answer, resync_tables(supervisor.client(), subject.name(), choice, subject.is_paused));
  answer.set("waiting", why_waiting(supervisor, subject));
  return answer;
}

Result<Json> backfill(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  WT_ASSIGN(const TableChoice choice, table_choice_of(request));
  WT_ASSIGN(const std::string where, text_field(request, "where"));
  WT_ASSIGN(Json answer, backfill_sink(supervisor.client(), subject.component, choice, where));
  std::set<std::string> sources;
  for (const Json& table : answer["tables"].items()) sources.insert(table["source"].text());
  answer.set("waiting", why_waiting(supervisor, subject, sources));
  return answer;
}

Json pause_answer(const ActionSubject& subject, bool paused) {
  return Json::object({{"name", subject.name()},
                       {"kind", subject.component.kind()},
                       {"paused", paused},
                       {"was_paused", subject.is_paused}});
}

Result<Json> pause(Supervisor& supervisor, const ActionSubject& subject, const Json& /*request*/) {
  WT_TRY(pause_component(supervisor, subject.component));
  return pause_answer(subject, true);
}

Result<Json> resume(Supervisor& supervisor, const ActionSubject& subject, const Json& request) {
  Json answer = pause_answer(subject, false);
  if (request["accept_gap"].boolean() && subject.component.is_hook()) {
    WT_ASSIGN(const Json accepted, hook_actions::accept_gaps(supervisor, subject, Json::object()));
    answer.set("accepted_gaps", accepted["accepted_gaps"]);
  }
  if (const Result<> resumed = resume_component(supervisor, subject.component); !resumed) {
    if (answer["accepted_gaps"].items().empty()) return base::Failure(resumed.error());
    return base::within(resumed.error(), "the gaps were accepted, but the resume did not finish");
  }
  Json open = Json::array();
  for (const sinks::hook::GapStatus& gap : reported_gaps(supervisor, subject.component)) open.push(gap.to_json());
  answer.set("open_gaps", std::move(open));
  return answer;
}

}  // namespace

void add_supervisor_actions(HttpServer::Routes& routes, Supervisor& supervisor) {
  const auto handler = [&](Result<Json> (*act)(Supervisor&, const ActionSubject&, const Json&),
                           std::vector<std::string> keys = {}, const std::vector<std::string>& switches = {}) {
    keys.emplace_back("name");
    return action([&supervisor, act, keys, switches](const Json& request) -> Result<Json> {
      WT_TRY(expect_keys(request, keys, switches));
      WT_ASSIGN(const ActionSubject subject, ActionSubject::find(supervisor, request["name"].text()));
      return act(supervisor, subject, request);
    });
  };
  const std::vector<std::string> letter_keys = {"ids", "numbers", "filter", "below", "count"};
  routes.needs["/v1/replay/count"] = routes.needs["/v1/dead/list"] = HttpServer::Permission::kRead;
  routes.get["/v1/tables"] = handler(list_tables);
  routes.post["/v1/resync"] = handler(resync, {"tables", "shown"});
  routes.post["/v1/backfill"] = handler(backfill, {"tables", "shown", "where"});
  routes.post["/v1/pause"] = handler(pause);
  routes.post["/v1/resume"] = handler(resume, {}, {"accept_gap"});
  routes.get["/v1/gaps"] = handler(hook_actions::list_gaps);
  routes.post["/v1/gaps/accept"] = handler(hook_actions::accept_gaps, {"ids"});
  routes.post["/v1/replay/count"] = handler(hook_actions::count_replay, {"since"});
  routes.post["/v1/replay"] = handler(hook_actions::replay, {"since"});
  routes.post["/v1/dead/list"] = handler(hook_actions::list_dead, {"limit", "skip", "filter"});
  routes.post["/v1/dead/retry"] = handler(hook_actions::retry_dead, letter_keys);
  routes.post["/v1/dead/drop"] = handler(hook_actions::drop_dead, letter_keys);
}

}  // namespace app
