#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/cluster/shop_cluster.h"
#include "tests/cluster_rig/secured.h"

namespace rig {
namespace {

using base::Json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Words joined(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

base::Finished kcat(const Node& node, const Secured& secured, const Words& settings, const Words& arguments,
                    std::string_view input = {}) {
  Words command = {"kcat", "-b", node.brokers(), "-m", "2", "-X", "ssl.ca.location=" + secured.certificates.ca()};
  for (const std::string& setting : settings) command.insert(command.end(), {"-X", setting});
  return must(base::run_command({joined(command, arguments)}, input));
}

Words sasl(const std::string& mechanism, const std::string& password) {
  return {"security.protocol=sasl_ssl", "sasl.mechanisms=" + mechanism, "sasl.username=app",
          "sasl.password=" + password};
}

using SecuredShop = ShopCluster;

TEST_F(SecuredShop, ThreeNodesRunAPipelineAndShowNoSecret) {
  const Secured secured;
  const std::string url_file = secured.folder.path() / "shop-url";
  must(base::write_file(url_file, shop.url() + "\n"));
  variables.front() = "SHOP_URL_FILE=" + url_file;
  LocalCluster cluster(3);
  for (Node& node : cluster.nodes) {
    node.flags = joined(node.flags, secured.node_flags());
    start(node);
  }
  for (const Node& node : cluster.nodes) secured.await_ready(node);
  secured.run(cluster[1], {"apply", cluster[1].write_pipeline(kPipeline)});
  ASSERT_TRUE(
      eventually([&] { return replica.value_or_error("select count(*) from public.products") == "3"; }, kWaitTimeout));
  order_and_await();

  const std::string password = secured.run(cluster[2], {"user", "create", "app"});
  const Words read = {"-C", "-t", "shop.public.orders", "-c", "1", "-q"};
  EXPECT_THAT(kcat(cluster[3], secured, sasl("SCRAM-SHA-256", password), read).errors,
              HasSubstr("authorization failed"));
  secured.run(cluster[3], {"acl", "add", "app", "read", "--topic", "shop.*"});
  EXPECT_THAT(secured.run(cluster[1], {"acl", "list", "app"}), HasSubstr("topic shop.*"));
  for (const char* mechanism : {"SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"}) {
    EXPECT_THAT(kcat(cluster[1], secured, sasl(mechanism, password), read).output, HasSubstr(R"("op":"c")"))
        << mechanism;
  }
  EXPECT_THAT(kcat(cluster[1], secured, sasl("PLAIN", password + "!"), {"-L"}).errors, HasSubstr("password is wrong"));
  const base::Finished refused =
      support::run_waltide({"topic", "create", "own", "--brokers", cluster[2].brokers(), "--user", "app"},
                           {"WALTIDE_PASSWORD=" + password, "WALTIDE_TLS_CA=" + secured.certificates.ca()});
  EXPECT_THAT(refused.errors, HasSubstr("lacks the right 'create'"));

  cluster[1].end(SIGKILL);
  order_and_await();

  const Words as_admin = {"-u", fmt::format("waltide:{}", Secured::kSecret)};
  std::string shown = secured.run(cluster[2], {"status"}) + secured.curl(cluster[2], "/metrics", as_admin).second;
  EXPECT_THAT(shown, HasSubstr("waltide_sink_lag_events"));
  for (const Node& node : cluster.nodes) {
    shown += node.log();
    EXPECT_EQ(std::filesystem::status(node.data_dir()).permissions(), std::filesystem::perms::owner_all);
  }
  EXPECT_THAT(shown, AllOf(Not(HasSubstr(Secured::kSecret)), Not(HasSubstr(password)),
                           Not(HasSubstr(shop.url().substr(22, 24)))));
  EXPECT_EQ(must(base::run_command({{"grep", "-rqaF", "-e", password, "-e", Secured::kSecret, cluster[1].data_dir()}}))
                .status,
            1);
}

class SecuredNode : public testing::Test {
 protected:
  void start(const Words& flags = {}) {
    node.flags = joined(secured.node_flags(), flags);
    node.start();
    secured.await_ready(node);
  }

  Secured secured;
  LocalCluster cluster{0};
  Node& node = cluster.add({});
};

TEST_F(SecuredNode, EveryRouteRefusesAnAnonymousAndAnUnauthorisedCaller) {
  start();
  std::map<std::string, Words> logins;
  for (const std::string role : {"client", "reader", "admin"}) {
    logins[role] = {"-u", role + ":" + secured.run(node, {"user", "create", role, "--role", role})};
  }
  secured.run(node, {"user", "create", "guessed", "--role", "admin"});
  const Json routes = must(Json::parse(secured.curl(node, "/v1", logins["reader"]).second));
  const std::set<std::string> for_readers = {"post /v1/topics/read", "post /v1/dead/list", "post /v1/replay/count",
                                             "post /v1/preview"};
  const std::set<std::string> for_admins = {"get /v1/users", "get /v1/acls", "get /v1/quotas", "get /v1/audit"};
  const std::map<std::string, int> for_anyone = {{"/", 200},           {"/healthz", 200},    {"/readyz", 200},
                                                 {"/v1/session", 200}, {"/v1/sign-in", 400}, {"/v1/sign-out", 400}};
  for (const std::string method : {"get", "post"}) {
    ASSERT_GT(routes[method].items().size(), 10);
    for (const std::string& path : routes[method].texts()) {
      const std::string route = fmt::format("{} {}", method, path);
      SCOPED_TRACE(route);
      const Words body = method == "get" ? Words() : Words{"-H", "Content-Type: application/json", "-d", "[]"};
      const auto status = [&](const Words& login) { return secured.curl(node, path, joined(body, login)).first; };
      if (for_anyone.contains(path)) {
        EXPECT_EQ(status({}), for_anyone.at(path));
        continue;
      }
      EXPECT_EQ(status({}), 401);
      // After a few of those, the password is no longer checked.
      EXPECT_THAT(status({"-u", "guessed:a wrong password"}), testing::AnyOf(401, 429));
      EXPECT_EQ(status(logins["client"]), 403);
      EXPECT_EQ(status(logins["reader"]) == 403,
                method == "get" ? for_admins.contains(route) : !for_readers.contains(route));
      EXPECT_THAT(status(logins["admin"]), testing::AnyOf(200, 400, 409));
    }
  }
  EXPECT_EQ(secured.curl(node, "/console/main.js").first, 200);
  EXPECT_EQ(secured.curl(node, "/v1/users", joined(logins["admin"], {"-H", "Origin: https://other.example"})).first,
            403);
  secured.run(node, {"user", "alter", "admin", "--new-password"});
  EXPECT_EQ(secured.curl(node, "/v1", logins["admin"]).first, 401);
  secured.run(node, {"user", "delete", "reader"});
  EXPECT_EQ(secured.curl(node, "/v1", logins["reader"]).first, 401);
}

TEST_F(SecuredNode, GuessingAPasswordOverHttpIsSlowedAndShutsOutNobodyElse) {
  start();
  const std::string password = secured.run(node, {"user", "create", "reader", "--role", "reader"});
  const auto status = [&](const std::string& login) { return secured.curl(node, "/v1", {"-u", login}).first; };
  EXPECT_EQ(status("reader:a guess"), 401);
  ASSERT_TRUE(eventually([&] { return status("reader:a guess") == 429; }));
  secured.run(node, {"user", "list"});
  EXPECT_TRUE(eventually([&] { return status("reader:" + password) == 200; }));
}

TEST_F(SecuredNode, AClientCertificateNamesAUser) {
  start({"--tls-client-auth", "required"});
  const Words as_admin = {"--tls-cert", secured.certificates.cert(), "--tls-key", secured.certificates.key()};
  EXPECT_EQ(secured.command(node, {"status"}).status, 1);
  secured.run(node, joined({"user", "create", "Test", "--role", "reader", "--no-password"}, as_admin));
  secured.run(node, joined({"acl", "add", "Test", "create,write,read", "--topic", "carts"}, as_admin));
  const Words own = {"--cert", secured.certificates.cert(), "--key", secured.certificates.key()};
  EXPECT_EQ(secured.curl(node, "/v1/topics", own).first, 200);
  EXPECT_EQ(secured.curl(node, "/v1/users", own).first, 403);
  EXPECT_THAT(secured.curl(node, "/v1/session", own).second,
              HasSubstr(R"("user":"Test","role":"reader","method":"certificate")"));
  const support::Certificates foreign;
  EXPECT_EQ(secured.curl(node, "/healthz", {"--cert", foreign.cert(), "--key", foreign.key()}).first, 0);

  const auto as_test = [&](const Words& words) {
    return support::run_waltide(
        joined(joined(words, as_admin), {"--brokers", node.brokers(), "--tls-ca", secured.certificates.ca()}));
  };
  EXPECT_EQ(as_test({"topic", "create", "other"}).status, 1);
  ASSERT_EQ(as_test({"topic", "create", "carts"}).status, 0);
  // A fetch from one replica comes straight from its file, and this one takes many TLS records.
  const std::string value = base::join(Words(100'000, "12345678"), "") + "\n";
  const Words settings = {"security.protocol=ssl", "ssl.certificate.location=" + secured.certificates.cert(),
                          "ssl.key.location=" + secured.certificates.key()};
  ASSERT_EQ(kcat(node, secured, settings, {"-P", "-t", "carts"}, base::join(Words(12, value), "")).status, 0);
  EXPECT_TRUE(
      kcat(node, secured, settings,
           {"-C", "-e", "-q", "-t", "carts", "-X", "check.crcs=true", "-X", "max.partition.fetch.bytes=20000000"})
          .output == base::join(Words(12, value), ""));

  secured.run(node, joined({"acl", "add", "*", "read", "--topic", "carts"}, as_admin));
  secured.run(node, joined({"user", "delete", "Test"}, as_admin));
  EXPECT_NE(kcat(node, secured, settings, {"-L"}).status, 0);
  EXPECT_THAT(node.log(), HasSubstr("create the user that its certificate names"));
}

TEST_F(SecuredNode, NodesNeedNoClientCertificatesUnlessThoseAreRequired) {
  const support::Certificates servers("serverAuth");
  for (const auto file : {&support::Certificates::ca, &support::Certificates::cert, &support::Certificates::key})
    must(base::write_file((secured.certificates.*file)(), must(base::read_file((servers.*file)()))));
  node.flags = joined(secured.node_flags(), {"--tls-client-auth", "optional"});
  Node& fellow = cluster.add(joined(node.flags, {"--join", node.cluster_address.text()}));
  node.start();
  fellow.start();
  EXPECT_TRUE(eventually([&] { return secured.curl(fellow, "/readyz").first == 200; }));
  EXPECT_TRUE(eventually([&] { return secured.command(fellow, {"status"}).status == 0; }));
}

TEST_F(SecuredNode, AMistypedOrOverlargeRequestIsRefused) {
  start();
  const Words admin = {"-u", fmt::format("waltide:{}", Secured::kSecret), "-H", "Content-Type: application/json"};
  for (const char* slip : {R"("deny": "true")", R"("permission": "deny")", R"("host": "localhost")"}) {
    const std::string acl =
        fmt::format(R"("user": "a", "operation": "read", "resource": "topic", "name": "t", {})", slip);
    EXPECT_EQ(secured.curl(node, "/v1/acls/add", joined(admin, {"-d", R"({"acls": [{)" + acl + "}]}"})).first, 400)
        << slip;
  }
  EXPECT_EQ(secured.curl(node, "/healthz", {"-H", "X-Long: " + std::string(70'000, 'x')}).first, 431);
  EXPECT_EQ(secured.curl(node, "/healthz", {"-H", "Range: bytes=0-,0-,0-"}), secured.curl(node, "/healthz"));
  // The refusal does not wait for the body.
  EXPECT_EQ(secured.curl(node, "/v1/acls/add", {"-X", "POST", "-H", "Content-Length: 4000000"}).first, 401);
  // This address reaches the node, but does not count as loopback.
  const std::string beyond = "0.0.0.0" + node.server().substr(node.server().rfind(':'));
  EXPECT_THAT(support::run_waltide({"user", "list", "--server", beyond, "--password-file", secured.secret_file}).errors,
              HasSubstr("is not trusted"));
  // With an authority and no scheme, a command uses TLS.
  EXPECT_EQ(support::run_waltide({"user", "list", "--server", node.server().substr(std::string_view("http://").size()),
                                  "--tls-ca", secured.certificates.ca(), "--password-file", secured.secret_file})
                .status,
            0);
}

TEST_F(SecuredNode, NewCertificatesAreTakenUpAndBadOnesAreNot) {
  start();
  const auto kafka_port_is_trusted = [&](const std::string& ca) {
    return must(base::run_command(
                    {{"openssl", "s_client", "-connect", node.brokers(), "-CAfile", ca, "-verify_return_error"}}))
               .status == 0;
  };
  const support::Certificates next;
  const auto replace = [](const std::string& to, const std::string& from) {
    must(base::write_file(to, must(base::read_file(from))));
  };
  replace(secured.certificates.cert(), next.cert());
  EXPECT_TRUE(eventually(
      [&] { return secured.curl(node, "/healthz").first == 200 && node.log().contains("keeping the earlier TLS"); }));
  EXPECT_FALSE(kafka_port_is_trusted(next.ca()));
  replace(secured.certificates.key(), next.key());
  replace(secured.certificates.ca(), next.ca());
  EXPECT_TRUE(eventually([&] { return secured.curl(node, "/healthz").first == 200; }));
  EXPECT_TRUE(kafka_port_is_trusted(next.ca()));
}

TEST_F(SecuredNode, OnlyANodeWithTheSecretAndATrustedCertificateCanJoin) {
  start();
  const Words join = {"--join", node.cluster_address.text()};
  const auto expect_refusal = [&](const Words& flags, const std::string& logged) {
    Node& stranger = cluster.add(joined(flags, join));
    stranger.start();
    EXPECT_TRUE(eventually([&] { return (node.log() + stranger.log()).contains(logged); })) << logged;
    stranger.end(SIGKILL);
  };
  const Secured other;
  expect_refusal(other.node_flags(), "its certificate is not accepted");
  Words flags = secured.node_flags();
  must(base::write_file(flags.back() = other.secret_file, "the-secret-of-another-cluster"));
  expect_refusal(flags, "it has another secret");
  flags.resize(flags.size() - 2);
  expect_refusal(flags, "it offers no proof");
  EXPECT_EQ(must(Json::parse(secured.run(node, {"cluster", "status", "--json"})))["nodes"].items().size(), 1);

  Node& fellow = cluster.add(joined(secured.node_flags(), join));
  fellow.start();
  secured.await_ready(fellow);
}

TEST(Exposure, AnAddressBeyondLoopbackNeedsAuthenticationOrAFlag) {
  const Secured secured;
  const auto errors_of = [&](const Words& flags) {
    const base::Finished done =
        support::run_waltide(joined({"serve", "--data-dir", secured.folder.path() / "data"}, flags));
    EXPECT_EQ(done.status, 2);
    return done.errors;
  };
  for (const char* flag : {"--listen", "--http", "--cluster-listen"}) {
    EXPECT_THAT(errors_of({flag, "0.0.0.0:1"}), AllOf(HasSubstr(flag), HasSubstr("--insecure")));
  }
  EXPECT_THAT(errors_of({"--http", "0.0.0.0:1", "--secret-file", secured.secret_file}),
              HasSubstr("passwords cross the network"));
  // With the flag it gets as far as the next mistake.
  EXPECT_THAT(errors_of({"--http", "0.0.0.0:1", "--insecure", "--tls-cert", secured.certificates.cert()}),
              HasSubstr("--tls-key"));
  EXPECT_THAT(errors_of({"--secret-file", "/dev/null"}), HasSubstr("16 characters"));
}

}  // namespace
}  // namespace rig
