#include "app/api/console_routes.h"

#include <atomic>

#include "app/api/files.h"
#include "app/api/topics/groups.h"
#include "app/api/topics/topics.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

/// Brokers that do not answer must not tie up the threads that health checks need.
constexpr ptrdiff_t kMaxAtOnce = 8;
constexpr base::Seconds kConsoleTimeout{3};

class RequestLimiter {
 public:
  explicit RequestLimiter(const stream::Client& client) : client_(client.with_timeout(kConsoleTimeout)) {}

  Result<Json> serve(const std::function<Result<Json>(const stream::Client&)>& answer) {
    if (busy_.fetch_add(1) >= kMaxAtOnce) {
      --busy_;
      return base::transient("{} requests are already waiting for the brokers", kMaxAtOnce)
          .fix("try again in a moment");
    }
    Result<Json> answered = answer(client_);
    --busy_;
    return answered;
  }

 private:
  stream::Client client_;
  std::atomic<ptrdiff_t> busy_ = 0;
};

}  // namespace

HttpServer::Routes with_console(HttpServer::Routes routes, const stream::Client& client, std::string_view names) {
  const auto limiter = std::make_shared<RequestLimiter>(client);
  const auto get = [&](const char* path, Result<Json> (*answer)(const stream::Client&)) {
    routes.get[path] = [limiter, answer](const std::string&) { return json_reply(limiter->serve(answer)); };
  };
  const auto ask = [&](Result<Json> (*answer)(const stream::Client&, const Json&)) {
    return action([limiter, answer](const Json& request) {
      return limiter->serve([&](const stream::Client& shared) { return answer(shared, request); });
    });
  };
  get("/v1/topics", list_topics);
  routes.get["/v1/topics/describe"] = ask(describe_topic);
  routes.post["/v1/topics/read"] = ask(read_topic);
  routes.needs["/v1/topics/read"] = HttpServer::Permission::kRead;
  get("/v1/groups", list_groups);
  routes.get["/v1/groups/describe"] = ask(describe_group);
  get("/v1/partitions", map_partitions);
  add_file_routes(routes);
  for (const std::string_view name : base::split(names, ',')) routes.names.emplace_back(name);
  return routes;
}

}  // namespace app
