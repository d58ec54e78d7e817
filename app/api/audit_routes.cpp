#include "app/api/audit_routes.h"

#include <algorithm>
#include <memory>

#include "app/http/request_keys.h"
#include "base/text/text.h"
#include "sinks/hook/state/dead_letters.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr size_t kDefaultAuditEntries = 50;
constexpr size_t kMostAuditEntries = 1000;

Result<AuditLog::Query> audit_query_of(const Json& request) {
  WT_TRY(expect_keys(request, {"filter", "cursor", "limit"}));
  AuditLog::Query query{.filter = request["filter"].text(), .limit = kDefaultAuditEntries};
  if (request.has("limit")) query.limit = base::parse_number<size_t>(request["limit"].text()).value_or(0);
  if (query.limit == 0 || query.limit > kMostAuditEntries)
    return base::bad_usage("'limit' must be a whole number from 1 to {}", kMostAuditEntries);
  if (!request.has("cursor")) return query;
  query.before = base::parse_number<int64_t>(request["cursor"].text());
  if (query.before.value_or(-1) < 0)
    return base::bad_usage("the 'cursor' is malformed").fix("give the 'next' of the page before");
  return query;
}

Result<Json> list_audit_entries(AuditLog& log, const Json& request) {
  WT_ASSIGN(const AuditLog::Query query, audit_query_of(request));
  WT_ASSIGN(const AuditLog::Page page, log.read(query));
  Json entries = Json::array();
  for (const auto* list : {&page.waiting, &page.entries}) {
    for (const AuditEntry& entry : *list) {
      Json fields = entry.to_json();
      fields.add("waiting", list == &page.waiting);
      entries.push(std::move(fields));
    }
  }
  return Json::object({{"entries", entries},
                       {"next", page.next ? Json(std::to_string(*page.next)) : Json()},
                       {"warnings", Json::array_of(page.warnings)}});
}

HttpServer::OnReply record_attempt(AuditLog& log, const HttpServer::Attempt& attempt) {
  const Json request = Json::parse(attempt.body).value_or(Json());
  // Another route might ignore the key, and act all the same.
  if (attempt.path == "/v1/apply" && request["dry_run"].boolean()) return [](const HttpServer::Reply&) {};
  AuditEntry entry = audit_entry_of(attempt.path, request, attempt.caller.user, attempt.credentials);
  if (attempt.caller.refusal) return [&log, entry](const HttpServer::Reply& reply) { log.refuse(entry, reply); };
  return [&log, begun = log.begin(std::move(entry))](const HttpServer::Reply& reply) { log.finish(begun, reply); };
}

/// The dead letters of a hook that reads the log have its entries too.
bool holds_audit_entries(std::string_view path, const std::string& name, Supervisor& supervisor) {
  if (name == kAuditTopic) return true;
  const bool lists_letters = path.starts_with("/v1/dead/");
  if (!lists_letters && !name.starts_with("_waltide.")) return false;
  const std::shared_ptr<const ComponentSpecs> specs = supervisor.snapshot().specs;
  return std::ranges::any_of(*specs, [&](const ComponentSpec& each) {
    const sinks::SinkSpec& sink = each.component.spec;
    if (std::ranges::count(sink.topics, kAuditTopic) == 0) return false;
    return lists_letters ? name == sink.name || name == each.component.id()
                         : name == sinks::hook::dead_letter_topic(sink) || name == sinks::hook::retry_topic(sink);
  });
}

}  // namespace

void add_audit_routes(HttpServer::Routes& routes, AuditLog& log, Supervisor& supervisor) {
  routes.record = [&log](const HttpServer::Attempt& attempt) { return record_attempt(log, attempt); };
  routes.get["/v1/audit"] = action([&log](const Json& request) { return list_audit_entries(log, request); });
  routes.needs["/v1/audit"] = HttpServer::Permission::kAdminister;
  // The log tells of users and ACLs, which a reader may not see.
  routes.is_for_admins = [&supervisor](const std::string& path, const std::string& body) {
    const std::string name = Json::parse(body).value_or(Json())["name"].text();
    return !name.empty() && holds_audit_entries(path, name, supervisor);
  };
}

}  // namespace app
