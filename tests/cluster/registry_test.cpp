#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "base/tasks/worker.h"
#include "tests/cluster_rig/secured.h"
#include "tests/support/registry_client.h"

namespace rig {
namespace {

using base::Json;
using support::RegistryClient;
using testing::HasSubstr;

/// Any two of these are compatible, and differ.
std::string numbered_schema(int number) { return fmt::format(R"({{"type":"int","number":{}}})", number); }

TEST(SchemaRegistry, ServesOverHttpAndOutlivesAKill) {
  LocalCluster cluster(0);
  Node& node = cluster.add({});
  cluster.start();
  RegistryClient registry{node.server()};
  EXPECT_EQ(registry.ask("GET", "").json.dump(), "{}");
  EXPECT_EQ(registry.ask("GET", "/subjects").json.dump(), "[]");
  EXPECT_EQ(registry.add("a%2Fb%20c", R"("int")").json.dump(), R"({"id":1})");
  const std::string large = Json::object({{"type", "int"}, {"doc", std::string(500'000, '"')}}).dump();
  EXPECT_EQ(registry.add("large", large).json.dump(), R"({"id":2})");
  EXPECT_EQ(registry.ask("PUT", "/config/large", Json::object({{"compatibility", "FULL"}})).status, 200);
  EXPECT_EQ(registry.add("gone", R"("long")").status, 200);
  EXPECT_EQ(registry.ask("DELETE", "/subjects/gone").json.dump(), "[1]");
  EXPECT_EQ(registry.ask("DELETE", "/subjects/gone?permanent=true").json.dump(), "[1]");

  node.end(SIGKILL);
  cluster.start();
  EXPECT_EQ(registry.ask("GET", "/subjects").json.dump(), R"(["a/b c","large"])");
  EXPECT_TRUE(registry.ask("GET", "/schemas/ids/2").json["schema"].text() == large);
  const RegistryClient::Reply refused = registry.add("large", R"("long")");
  EXPECT_EQ(refused.status, 409);
  EXPECT_THAT(refused.json["message"].text(), HasSubstr("whose level is FULL"));
  const RegistryClient::Reply missing = registry.ask("GET", "/schemas/ids/3");
  EXPECT_EQ(missing.status, 404);
  EXPECT_EQ(missing.json["error_code"].integer(), 40403);
  EXPECT_EQ(registry.add("new", R"("string")").json.dump(), R"({"id":4})");

  registry.content_type = "text/plain";
  EXPECT_EQ(registry.add("form", R"("int")").status, 415);
  registry.content_type = "application/json; charset=utf-8";
  EXPECT_EQ(registry.add("form", R"("int")").status, 200);
  EXPECT_EQ(node.get("/registryx/subjects").first, 404);
}

class SecuredRegistry : public testing::Test {
 protected:
  SecuredRegistry() {
    node.flags = secured.node_flags();
    node.start();
    secured.await_ready(node);
  }

  std::string create_user(const std::string& name, const std::string& role) {
    return name + ":" + secured.run(node, {"user", "create", name, "--role", role});
  }

  /// The status. `body` then has the answer.
  int ask(const std::string& login, const std::string& method, const std::string& path, const Json& request = {},
          Words flags = {}) {
    flags.insert(flags.end(), {"-X", method});
    if (!login.empty()) flags.insert(flags.end(), {"-u", login});
    if (!request.is_null()) flags.insert(flags.end(), {"-H", "Content-Type: application/json", "-d", request.dump()});
    int status = 0;
    std::tie(status, body) = secured.curl(node, "/registry" + path, flags);
    return status;
  }

  int add(const std::string& login, const std::string& subject, int number) {
    return ask(login, "POST", "/subjects/" + subject + "/versions",
               Json::object({{"schema", numbered_schema(number)}}));
  }

  Secured secured;
  LocalCluster cluster{0};
  Node& node = cluster.add({});
  const std::string admin = fmt::format("waltide:{}", Secured::kSecret);
  const Json no_level = Json::object({{"compatibility", "NONE"}});
  std::string body;
};

TEST_F(SecuredRegistry, GoesByRolesAndTheAclsOfTopics) {
  const std::string reader = create_user("dashboard", "reader");
  const std::string client = create_user("billing", "client");
  secured.run(node, {"acl", "add", "billing", "write", "--topic", "invoices"});
  secured.run(node, {"acl", "add", "billing", "read", "--topic", "shop.*"});
  ASSERT_EQ(add(admin, "salaries-value", 1), 200);
  ASSERT_EQ(add(admin, "shop.orders-key", 2), 200);

  for (const char* nobody : {"", "billing:wrong"}) {
    EXPECT_EQ(ask(nobody, "GET", "/schemas/ids/1"), 401);
    EXPECT_THAT(body, testing::StartsWith(R"({"error_code":401,"message":)"));
    EXPECT_EQ(ask(nobody, "DELETE", "/subjects/salaries-value"), 401);
  }
  EXPECT_EQ(ask(admin, "DELETE", "/subjects/salaries-value", {}, {"-H", "Sec-Fetch-Site: cross-site"}), 403);

  EXPECT_EQ(ask(reader, "GET", "/schemas/ids/1"), 200);
  EXPECT_EQ(ask(reader, "POST", "/subjects/salaries-value", Json::object({{"schema", numbered_schema(1)}})), 200);
  EXPECT_EQ(add(reader, "salaries-value", 3), 403);

  EXPECT_EQ(add(client, "invoices-value", 3), 200);
  EXPECT_EQ(add(client, "shop.orders-key", 4), 403);
  EXPECT_THAT(body, HasSubstr("acl add billing write --topic shop.orders"));
  EXPECT_EQ(ask(client, "GET", "/schemas/ids/2"), 200);
  EXPECT_EQ(ask(client, "GET", "/schemas/ids/1"), 403);
  EXPECT_EQ(ask(client, "GET", "/subjects/salaries-value/versions/1"), 403);
  EXPECT_EQ(ask(client, "GET", "/subjects"), 200);
  EXPECT_EQ(body, R"(["invoices-value","shop.orders-key"])");
  EXPECT_EQ(ask(client, "DELETE", "/subjects/invoices-value"), 403);
  EXPECT_EQ(ask(client, "PUT", "/config/invoices-value", no_level), 403);

  secured.run(node, {"acl", "add", "billing", "all", "--topic", "invoices"});
  EXPECT_EQ(ask(client, "PUT", "/config/invoices-value", no_level), 200);
  EXPECT_EQ(ask(client, "DELETE", "/subjects/invoices-value"), 200);
  EXPECT_EQ(ask(client, "PUT", "/config", no_level), 403);
  EXPECT_EQ(ask(client, "PUT", "/mode/invoices-value", Json::object({{"mode", "IMPORT"}})), 403);
  EXPECT_EQ(secured.curl(node, "/v1/status", {"-u", client}).first, 403);
}

TEST_F(SecuredRegistry, RecordsChangesAndRefusalsInTheAuditLog) {
  const std::string client = create_user("billing", "client");
  add(admin, "s", 1);
  add(admin, "s", 1);
  ask(admin, "GET", "/subjects");
  ask(admin, "POST", "/subjects/s/versions", Json::object({{"schema", R"("string")"}}));
  add(client, "s", 2);
  ask("", "DELETE", "/subjects/s");
  ask(admin, "PUT", "/config/s", no_level);
  ask(admin, "DELETE", "/subjects/s/versions/latest");

  const Json listing = must(Json::parse(secured.run(node, {"audit", "registry/", "--json"})));
  Words lines;
  for (const Json& entry : listing["entries"].items()) {
    lines.push_back(fmt::format("{} {} {} {} {}", entry["user"].text(), entry["action"].text(), entry["subject"].text(),
                                entry["outcome"].text(), entry["details"].dump()));
  }
  ASSERT_THAT(
      lines, testing::ElementsAre(R"(waltide registry/delete s done {"version":1})",
                                  R"(waltide registry/config s done {"level":"NONE"})", " registry/delete s refused {}",
                                  "billing registry/register s refused {}", "waltide registry/register s refused {}",
                                  R"(waltide registry/register s done {"id":1})"));
  EXPECT_THAT(listing["entries"].items()[4]["error"].text(), HasSubstr("incompatible"));
}

TEST(SchemaRegistry, NodesAgreeOnEveryIdThroughTheDeathOfItsLeader) {
  LocalCluster cluster(3);
  cluster.start();
  cluster.await_rest();
  std::mutex mutex;
  std::map<int64_t, std::string> acknowledged;
  std::atomic<int> next_number = 0;
  const auto count = [&] {
    const std::scoped_lock lock(mutex);
    return acknowledged.size();
  };
  // Each registers at one node, and at once asks the next for the id. A request may fail, but may not be wrong.
  const auto work = [&](const std::stop_token& stop, const RegistryClient& own, const RegistryClient& next) {
    while (base::sleep_for(stop, base::Millis(5))) {
      const int number = next_number++ / 2;
      const std::string schema = numbered_schema(number);
      const RegistryClient::Reply added = own.add(fmt::format("s{}", number % 2), schema);
      EXPECT_THAT(added.status, testing::AnyOf(200, 503, 0)) << added.json.dump();
      if (added.status != 200) continue;
      const RegistryClient::Reply seen = next.ask("GET", "/schemas/ids/" + added.json["id"].text());
      EXPECT_TRUE(seen.status == 503 || seen.status == 0 || seen.json["schema"].text() == schema) << seen.json.dump();
      const std::scoped_lock lock(mutex);
      EXPECT_EQ(acknowledged.emplace(added.json["id"].integer(), schema).first->second, schema);
    }
  };
  {
    std::vector<std::jthread> writers;
    writers.reserve(6);
    for (int at = 0; at < 6; ++at)
      writers.emplace_back(work, RegistryClient{cluster[at % 3 + 1].server()},
                           RegistryClient{cluster[(at + 1) % 3 + 1].server()});
    const auto await_more = [&] {
      return eventually([&, wanted = count() + 30] { return count() >= wanted; }, base::Seconds(90));
    };
    ASSERT_TRUE(await_more());
    const auto placed =
        must(support::native_client(cluster.brokers().brokers).metadata()).topics.at("_waltide.registry");
    EXPECT_EQ(placed.at(0).replicas.size(), 3);
    cluster[placed.at(0).leader.value_or(0)].end(SIGKILL);
    ASSERT_TRUE(await_more());
    cluster.start();
    ASSERT_TRUE(await_more());
  }

  cluster.await_rest();
  const Json all = RegistryClient{cluster[1].server()}.ask("GET", "/schemas").json;
  for (const Node& node : cluster.nodes)
    EXPECT_EQ(RegistryClient{node.server()}.ask("GET", "/schemas").json.dump(), all.dump());
  std::map<int64_t, std::string> stored;
  std::map<std::string, int64_t> last_versions;
  std::set<std::string> texts;
  for (const Json& version : all.items()) {
    EXPECT_EQ(version["version"].integer(), ++last_versions[version["subject"].text()]);
    EXPECT_TRUE(stored.emplace(version["id"].integer(), version["schema"].text()).second);
    EXPECT_TRUE(texts.insert(version["schema"].text()).second);
  }
  EXPECT_THAT(stored, testing::IsSupersetOf(acknowledged));
}

}  // namespace
}  // namespace rig
