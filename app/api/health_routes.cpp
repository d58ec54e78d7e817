#include "app/api/health_routes.h"

#include <map>

#include "base/net/http_status.h"

namespace app {

HttpServer::Reply health_reply(const ClusterStatus& status) {
  std::map<HealthLevel, std::string, std::greater<>> lines;
  const auto add = [&](const std::string& subject, const Health& health) {
    for (const Problem& problem : health.problems) {
      if (problem.level < HealthLevel::kUnknown) continue;
      const base::Error error{.message = problem.message, .fix = problem.fix};
      lines[problem.level] += fmt::format("{}: {}{}\n", level_name(problem.level), subject, error.text());
    }
  };
  add("", status.health);
  for (const SourceEntry& source : status.sources) add(fmt::format("source {}: ", source.name), source.health);
  for (const SinkEntry& sink : status.sinks) add(fmt::format("sink {}: ", sink.name), sink.health);
  HttpServer::Reply reply{.body = lines.empty() ? "ok\n" : ""};
  for (const auto& [level, text] : lines) reply.body += text;
  if (status.health.level == HealthLevel::kCritical) reply.status = base::http::kUnavailable;
  return reply;
}

void add_health_routes(HttpServer::Routes& routes, StatusReporter& reporter) {
  routes.get["/v1/health"] = [&reporter](const std::string&) { return health_reply(reporter.status()); };
  routes.get["/v1/status"] = [&reporter](const std::string&) { return json_reply(reporter.status().to_json()); };
  routes.get["/v1/history"] =
      action([&reporter](const base::Json& query) { return reporter.history(query["name"].text()); });
}

}  // namespace app
