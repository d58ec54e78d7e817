#include <gmock/gmock.h>

#include <filesystem>

#include "base/files/whole_file.h"
#include "tests/cluster_rig/secured.h"
#include "tests/support/endpoint.h"

namespace rig {
namespace {

using base::Json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// Each entry that `waltide audit --json` has printed, as "USER ACTION SUBJECT OUTCOME".
Words audit_lines(const std::string& output) {
  const Json listing = must(Json::parse(output));
  Words lines;
  for (const Json& entry : listing["entries"].items()) {
    lines.push_back(fmt::format("{} {} {} {}", entry["user"].text(), entry["action"].text(), entry["subject"].text(),
                                entry["outcome"].text()));
  }
  return lines;
}

Words json_post(const std::string& body, Words flags = {}) {
  flags.insert(flags.end(), {"-H", "Content-Type: application/json", "-d", body});
  return flags;
}

class AuditedNode : public testing::Test {
 protected:
  AuditedNode() {
    node.flags = secured.node_flags();
    node.start();
    secured.await_ready(node);
  }

  std::pair<int, std::string> sign_in(const std::string& user, const std::string& password, Words flags = {}) {
    flags.insert(flags.end(), {"-c", jar});
    return secured.curl(node, "/v1/sign-in",
                        json_post(Json::object({{"user", user}, {"password", password}}).dump(), flags));
  }

  Secured secured;
  LocalCluster cluster{0};
  Node& node = cluster.add({});
  std::string jar = secured.folder.path() / "cookies";
};

TEST_F(AuditedNode, RecordsChangesAndRefusalsForAdminsOnly) {
  const std::string password = secured.run(node, {"user", "create", "bob", "--role", "reader"});
  const Words as_bob = {"-u", "bob:" + password};
  secured.run(node, {"acl", "add", "bob", "read", "--topic", "carts"});
  secured.run(node, {"user", "list"});
  EXPECT_EQ(secured.curl(node, "/v1/pause", json_post("{}", as_bob)).first, 403);
  EXPECT_EQ(secured.curl(node, "/v1/pause", json_post("{}", {"-u", password + ":bob"})).first, 401);
  const Words as_admin = {"-u", fmt::format("waltide:{}", Secured::kSecret)};
  EXPECT_EQ(secured.curl(node, "/v1/users/delete", json_post(R"({"name": "bob", "dry_run": true})", as_admin)).first,
            400);
  EXPECT_EQ(secured.curl(node, "/v1/apply", json_post(R"({"dry_run": true})", as_admin)).first, 400);

  const std::string listing = secured.run(node, {"audit", "--json"});
  EXPECT_THAT(audit_lines(listing),
              ElementsAre("waltide users/delete bob refused", " pause  refused", "bob pause  refused",
                          "waltide acls/add bob done", "waltide users/create bob done"));
  EXPECT_THAT(listing + node.log(), Not(HasSubstr(password)));
  EXPECT_THAT(secured.run(node, {"audit", "action:users/create"}),
              AllOf(HasSubstr("127.0.0.1"), HasSubstr("role: reader"), Not(HasSubstr("pause"))));
  EXPECT_THAT(secured.command(node, {"audit", "--limit", "2"}).errors, HasSubstr("goes further back"));

  EXPECT_EQ(secured.curl(node, "/v1/audit", as_bob).first, 403);
  const std::string raw = R"({"name": "_waltide.audit"})";
  EXPECT_EQ(secured.curl(node, "/v1/topics/read", json_post(raw, as_bob)).first, 403);
  EXPECT_EQ(secured.curl(node, "/v1/topics/read", json_post(raw, as_admin)).first, 200);
  for (const char* query : {"limit=0", "limit=x", "cursor=-1", "user=bob"})
    EXPECT_EQ(secured.curl(node, fmt::format("/v1/audit?{}", query), as_admin).first, 400) << query;
}

TEST_F(AuditedNode, AReaderDoesNotSeeTheDeadLettersOfAHookThatReadsTheLog) {
  const Words as_bob = {"-u", "bob:" + secured.run(node, {"user", "create", "bob", "--role", "reader"})};
  const support::Endpoint archive;
  const std::string file = secured.folder.path() / "keep.yaml";
  const std::string keys = fmt::format("webhook: '{}', dead_letter: {{after: 1s}}", archive.url());
  must(base::write_file(
      file,
      fmt::format("sinks:\n  archive: {{from: 'topic:_waltide.audit', {0}}}\n  carts: {{from: 'topic:carts', {0}}}\n",
                  keys)));
  secured.run(node, {"apply", file});
  const auto answer = [&](const char* path, const char* name) {
    return secured.curl(node, path, json_post(Json::object({{"name", name}}).dump(), as_bob)).first;
  };
  EXPECT_TRUE(eventually([&] { return answer("/v1/dead/list", "carts") == 200; }));
  EXPECT_EQ(answer("/v1/dead/list", "archive"), 403);
  EXPECT_EQ(answer("/v1/dead/list", "keep.archive"), 403);
  EXPECT_EQ(answer("/v1/topics/read", "_waltide.keep.archive.dead"), 403);
  EXPECT_EQ(secured.curl(node, "/v1/history?name=archive", as_bob).first, 200);
}

TEST_F(AuditedNode, SigningInIsThrottledAndClosedToOtherSites) {
  const std::string password = secured.run(node, {"user", "create", "ann", "--role", "admin"});
  const Words from_elsewhere = {"-b", jar, "-H", "Sec-Fetch-Site: same-site"};
  EXPECT_EQ(sign_in("ann", password, from_elsewhere).first, 403);
  EXPECT_EQ(sign_in("ann", std::string(20'000, 'x')).first, 413);
  EXPECT_EQ(sign_in("ann", password).first, 200);
  EXPECT_EQ(secured.curl(node, "/v1/sign-out", json_post("{}", from_elsewhere)).first, 403);
  EXPECT_EQ(secured.curl(node, "/v1/users", from_elsewhere).first, 403);
  EXPECT_EQ(secured.curl(node, "/v1/users", {"-b", jar}).first, 200);

  // Signing in again ends the session whose cookie it replaces.
  const std::string old_jar = jar + ".old";
  std::filesystem::copy_file(jar, old_jar);
  EXPECT_EQ(sign_in("ann", password, {"-b", jar}).first, 200);
  EXPECT_EQ(secured.curl(node, "/v1/users", {"-b", old_jar}).first, 401);

  EXPECT_EQ(sign_in("ann", "a wrong password").first, 401);
  EXPECT_TRUE(eventually([&] { return sign_in("ann", "a wrong password").first == 429; }));
  EXPECT_THAT(audit_lines(secured.run(node, {"audit", "--json", "too", "many"})), ElementsAre("ann sign-in  refused"));
}

}  // namespace
}  // namespace rig
