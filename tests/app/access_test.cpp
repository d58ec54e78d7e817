#include <gmock/gmock.h>

#include "app/access/audit_entry.h"
#include "app/access/session.h"
#include "app/http/reply.h"
#include "app/http/router.h"
#include "tests/support/expect.h"

namespace {

using app::AuditEntry;
using app::HttpServer;
using base::Json;
using support::must;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kCookieSecret = "the secret of a cluster";

std::string cookie_pair(const std::string& set_cookie) { return set_cookie.substr(0, set_cookie.find(';')); }

TEST(SessionCookie, IsReadByAnyNodeOfItsClusterAndNoOther) {
  const app::Session session{"id", "ann \"ü\"; x=y", "digest", 1, 2};
  const std::string pair = cookie_pair(app::SessionCookie(kCookieSecret).set(session, true));
  const app::SessionCookie foreign("the secret of another");
  const std::string foreign_pair = cookie_pair(foreign.set(session, true));
  EXPECT_EQ(app::SessionCookie(kCookieSecret).read("a=b; " + foreign_pair + "; " + pair), session);
  const size_t name_size = pair.find('=');
  EXPECT_NE(pair.substr(0, name_size), foreign_pair.substr(0, name_size));
  EXPECT_EQ(foreign.read(foreign_pair.substr(0, name_size) + pair.substr(name_size)), std::nullopt);
}

TEST(SessionCookie, CountsForNothingOnceCutOrAltered) {
  const app::SessionCookie cookie(kCookieSecret);
  const std::string pair = cookie_pair(cookie.set({"id", "ann", "digest", 1, 2}, false));
  // The last letters of base64 have bits that mean nothing.
  for (size_t at = 0; at + 4 < pair.size(); ++at) {
    std::string altered = pair;
    altered[at] = altered[at] == 'A' ? 'B' : 'A';
    EXPECT_EQ(cookie.read(altered), std::nullopt) << at;
    EXPECT_EQ(cookie.read(pair.substr(0, at)), std::nullopt) << at;
  }
}

TEST(SessionCookie, IsSecureOnlyUnderTls) {
  const app::SessionCookie cookie(kCookieSecret);
  EXPECT_THAT(cookie.set({}, true), testing::EndsWith("; Max-Age=43200; HttpOnly; SameSite=Strict; Secure"));
  EXPECT_THAT(cookie.clear(false), testing::EndsWith("=; Max-Age=0; HttpOnly; SameSite=Strict"));
}

AuditEntry entry_for(std::string_view path, std::string_view request, int status, std::string answer) {
  AuditEntry entry = AuditEntry::of_request(path, must(Json::parse(request)));
  entry.id = "1";
  entry.finish({status, std::move(answer)});
  return entry;
}

TEST(AuditEntry, KeepsWhatWasDone) {
  const AuditEntry entry = entry_for("/v1/resume", R"({"name": "pay", "accept_gap": true})", 200,
                                     R"({"name": "pay", "accepted_gaps": [{"text": "orders, for 2 h"}], "kind": "x"})");
  EXPECT_EQ(entry.action, "resume");
  EXPECT_EQ(entry.subject, "pay");
  EXPECT_EQ(entry.outcome, "done");
  EXPECT_EQ(entry.details.dump(), R"({"accept_gap":true,"accepted_gaps":[{"text":"orders, for 2 h"}]})");
  EXPECT_EQ(must(AuditEntry::decode(entry.encode())).to_json(), entry.to_json());

  const AuditEntry refused = entry_for("/v1/cluster/accept-loss", R"({"node": 2})", 409, R"({"error": "it is live"})");
  EXPECT_EQ(refused.subject + ", " + refused.outcome + ": " + refused.error, "node 2, refused: it is live");
  EXPECT_EQ(entry_for("/v1/acls/add", R"({"acls": [{"user": "b"}, {"user": "a"}]})", 503, "").subject, "a, b");
  EXPECT_EQ(entry_for("/v1/pause", "[]", 503, "not JSON").outcome, "failed");
}

TEST(AuditEntry, NeverKeepsAPasswordOrAPipelinesTextOrAnUnknownKeysValue) {
  for (const AuditEntry& entry :
       {entry_for("/v1/users/create", R"({"name": "a", "password": "7777777777"})", 200, "{}"),
        entry_for("/v1/users/alter", R"({"name": "a", "password": 7777777777})", 200, "{}"),
        entry_for("/v1/apply", R"({"text": "7777777777"})", 400, R"({"error": "line 1: '7777777777' is no map"})"),
        entry_for("/v1/apply", R"({"text": "7777777777"})", 409, R"({"error": "no column x in x = '7777777777'"})"),
        entry_for("/v1/later", R"({"token": "7777777777", "tables": [{"token": ["7777777777"]}]})", 200,
                  R"({"token": "7777777777"})")}) {
    EXPECT_THAT(entry.encode(), AllOf(Not(HasSubstr("7777777777")), HasSubstr("(not recorded)")));
  }
}

TEST(AuditEntry, StaysSmallAndSaysWhatItLeftOut) {
  const Json request = Json::object({{"name", std::string(100'000, 'n')},
                                     {"where", std::string(100'000, 'w')},
                                     {"ids", Json::array(std::vector<Json>(50'000, "an-id"))}});
  const std::string record = entry_for("/v1/dead/drop", request.dump(), 200, R"({"count": 50000})").encode();
  EXPECT_LT(record.size(), 40'000);
  EXPECT_THAT(record, AllOf(HasSubstr("www..."), HasSubstr(" more\"]"), HasSubstr(R"("count":50000)")));
}

TEST(AuditEntry, OfANewerOrNoFormatIsRefused) {
  EXPECT_THAT(support::error_of(AuditEntry::decode(R"({"format": 2, "entry": {}})")), HasSubstr("format version 2"));
  EXPECT_THAT(support::error_of(AuditEntry::decode(R"({"format": 1})")), HasSubstr("damaged"));
}

TEST(AuditFilter, NeedsEveryWord) {
  AuditEntry entry = entry_for("/v1/resync", R"({"name": "shop", "tables": ["public.Orders"]})", 200, "{}");
  entry.user = "Anna";
  for (const char* text : {"", "ANN  orders", "subject:store.shop", "user:anna action:resync outcome:done"})
    EXPECT_TRUE(app::AuditFilter(text).selects(entry)) << text;
  for (const char* text : {"ann refunds", "user:ann", "subject:orders"})
    EXPECT_FALSE(app::AuditFilter(text).selects(entry)) << text;
}

TEST(Router, RecordsEachPostThatMayChangeSomethingWithItsReply) {
  HttpServer::Routes routes;
  for (const char* path : {"/change", "/read"})
    routes.post[path] = routes.get[path] = [](const std::string&) { return HttpServer::Reply{}; };
  routes.post["/throw"] = [](const std::string&) -> HttpServer::Reply {
    throw std::runtime_error("as the test wants");
  };
  routes.needs["/read"] = HttpServer::Permission::kRead;
  routes.identify = [](const HttpServer::Credentials& claim) {
    using enum HttpServer::Permission;
    return HttpServer::Caller{claim.certified, claim.certified == "admin" ? kAdminister : kRead};
  };
  std::vector<std::string> recorded;
  routes.record = [&](const HttpServer::Attempt& attempt) {
    return [&recorded, what = attempt.caller.user + " " + attempt.path](const HttpServer::Reply& reply) {
      recorded.push_back(fmt::format("{} {}", what, reply.status));
    };
  };
  const app::Router router("127.0.0.1", routes);
  for (const char* user : {"admin", "reader"}) {
    for (const char* method : {"GET", "POST"}) {
      for (const char* path : {"/change", "/read", "/throw", "/missing"}) {
        const app::RequestHead head{method, path, "", {{"content-type", "application/json"}}, 2};
        EXPECT_GE(router.answer(head, router.admit(head, {.certified = user}), "{}").status, 200);
      }
    }
  }
  EXPECT_THAT(recorded,
              testing::ElementsAre("admin /change 200", "admin /throw 500", "reader /change 403", "reader /throw 403"));
}

TEST(Reply, ChallengesAllButTheConsole) {
  EXPECT_THAT(app::serialize_reply({.status = 401}, {}), HasSubstr("WWW-Authenticate: Basic"));
  EXPECT_THAT(app::serialize_reply({.status = 401}, {.headers = {{"x-requested-with", "waltide-console"}}}),
              Not(HasSubstr("WWW-Authenticate")));
}

}  // namespace
