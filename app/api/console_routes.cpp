#include "app/api/console_routes.h"

#include <atomic>

#include "app/api/files.h"
#include "app/api/topics/groups.h"
#include "app/api/topics/read_topic.h"
#include "app/api/topics/topics.h"
#include "app/api/transactions.h"
#include "app/http/request_keys.h"
#include "app/pipeline/point_in_time.h"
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

Result<Json> resolve_time(const Json& request) {
  WT_TRY(expect_keys(request, {"text", "zone"}));
  WT_ASSIGN(const int64_t moment, parse_point_in_time(request["text"].text(), base::unix_ms(), request["zone"].text()));
  return Json::object({{"unix_ms", moment}});
}

}  // namespace

HttpServer::Routes with_console(HttpServer::Routes routes, const stream::Client& client, std::string_view names,
                                const broker::Node* node, const stream::native::TransactionAdmin* transactions,
                                const FindRegistry& find_registry) {
  const auto limiter = std::make_shared<RequestLimiter>(client);
  const auto freshness = [node] {
    return node != nullptr && node->describe_cluster()["stale"].boolean() ? Freshness::kStale : Freshness::kCurrent;
  };
  const auto get = [&](const char* path, const std::function<Result<Json>(const stream::Client&)>& answer) {
    routes.get[path] = [limiter, answer](const std::string&) { return json_reply(limiter->serve(answer)); };
  };
  const auto ask = [&](const std::function<Result<Json>(const stream::Client&, const Json&)>& answer) {
    return action([limiter, answer](const Json& request) {
      return limiter->serve([&](const stream::Client& shared) { return answer(shared, request); });
    });
  };
  get("/v1/topics", [freshness](const stream::Client& shared) { return list_topics(shared, freshness()); });
  routes.get["/v1/topics/describe"] = ask([freshness](const stream::Client& shared, const Json& request) {
    return describe_topic(shared, freshness(), request);
  });
  const auto ask_for_records = [&](auto read) {
    return ask([find_registry, read](const stream::Client& shared, const Json& request) {
      return read(shared, find_registry ? find_registry(request["name"].text()) : stream::RegistryAddress(), request);
    });
  };
  routes.post["/v1/topics/read"] = ask_for_records(read_topic);
  routes.needs["/v1/topics/read"] = HttpServer::Permission::kRead;
  routes.get["/v1/topics/record"] = ask_for_records(read_record);
  routes.get["/v1/time"] = action(resolve_time);
  get("/v1/groups", list_groups);
  routes.get["/v1/groups/describe"] = ask(describe_group);
  get("/v1/transactions", [transactions](const stream::Client&) { return list_transactions(transactions); });
  routes.post["/v1/transactions/abort"] = ask(
      [transactions](const stream::Client&, const Json& request) { return abort_transaction(transactions, request); });
  get("/v1/partitions", [freshness](const stream::Client& shared) { return map_partitions(shared, freshness()); });
  add_file_routes(routes);
  for (const std::string_view name : base::split(names, ',')) routes.names.emplace_back(name);
  return routes;
}

}  // namespace app
