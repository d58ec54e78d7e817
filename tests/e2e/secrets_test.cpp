#include <regex>

#include "base/text/encoding.h"
#include "tests/e2e/stores.h"
#include "tests/support/endpoint.h"

namespace e2e {
namespace {

using support::Endpoint;

/// Refuses each request, and repeats all that it was told.
Endpoint::Reply repeat(const Endpoint::Request& request) {
  return {.status = 403,
          .body = fmt::format("{} {} {}", request.target, request.header("authorization"), request.header("x-key"))};
}

std::string with_wrong_password(const std::string& url) {
  return std::regex_replace(url, std::regex(":[^:@]*@"), ":private-password@");
}

using Secrets = Rig;

TEST_F(Secrets, NoKindOfSinkShowsOneWhenItIsRefused) {
  source("create table orders (id int primary key)");
  const auto mysql = Store::start(Engine::kMysql, *server);
  const Endpoint service(repeat);
  std::string signing_key;
  base::append_base64(signing_key, "private-key-of-24-bytes!");
  std::string login;
  base::append_base64(login, "app:private-login");
  more_sinks = fmt::format(
      "  second: {{from: shop, postgres: '{}'}}\n"
      "  third: {{from: shop, mysql: '{}'}}\n"
      "  chat: {{from: shop.public.orders, slack: '{}'}}\n"
      "  hook: {{from: shop.public.orders, webhook: {{url: '{}', secret: 'whsec_{}', headers: {{X-Key: "
      "private-key}}}}}}\n",
      with_wrong_password(server->url("postgres")), with_wrong_password(mysql->url()),
      service.url("/services/private-path"),
      std::regex_replace(service.url("/in?token=private-token"), std::regex("//"), "//app:private-login@"),
      signing_key);

  const base::Finished checked = support::run_waltide({"check", pipeline_file()});
  EXPECT_THAT(checked.output, testing::AllOf(HasSubstr("authentication failed"), HasSubstr("Access denied")));
  std::string shown = checked.output + checked.errors;

  start();
  source("insert into orders values (1)");
  for (const char* sink : {"second", "third", "chat", "hook"}) {
    ASSERT_TRUE(eventually([&] { return !node.status_of(sink)["error"].text().empty(); })) << sink;
  }
  const base::Json routes = must(base::Json::parse(node.get("/v1").second));
  for (const std::string& path : routes["get"].texts()) shown += node.get(path).second;
  shown += support::run_waltide({"status", "--server", node.server()}).output;
  stop();
  shown += node.log();
  EXPECT_THAT(shown, testing::AllOf(HasSubstr("waltide_sink_lag_events"), HasSubstr("403")));
  for (const std::string& secret : {std::string("private-"), signing_key, login}) {
    EXPECT_THAT(shown, Not(HasSubstr(secret)));
  }
}

}  // namespace
}  // namespace e2e
