#include "app/access/audit_log.h"

#include <gmock/gmock.h>

#include <filesystem>

#include "app/access/authenticator.h"
#include "base/files/temp_dir.h"
#include "base/files/whole_file.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace {

using app::AuditEntry;
using app::AuditLog;
using support::eventually;
using support::must;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// The log as a process uses it that is a client of other brokers.
class AuditLogOnBrokers : public testing::Test {
 protected:
  void act(const std::string& subject) { log->finish(log->begin({.action = "pause", .subject = subject}), {}); }

  /// Pages through all that the topic has.
  std::vector<std::string> subjects(size_t limit, const std::string& filter = "") {
    std::vector<std::string> found;
    AuditLog::Query query{filter, std::nullopt, limit};
    do {
      const AuditLog::Page page = must(log->read(query));
      for (const AuditEntry& entry : page.entries) found.push_back(entry.subject + " " + entry.outcome);
      query.before = page.next;
    } while (query.before);
    return found;
  }

  base::TempDir folder = must(base::TempDir::create("waltide-audit"));
  broker::NodeOptions options{.data_dir = folder.path() / "broker", .listen = must(base::reserve_loopback_address())};
  std::unique_ptr<broker::Node> node = must(broker::Node::start(options));
  stream::Client client = support::rdkafka_client({options.listen.text()});
  std::optional<AuditLog> log{std::in_place, client, folder.path(), "here"};
};

TEST_F(AuditLogOnBrokers, EntriesOutlastAnOutageAndAnEndInMidAction) {
  act("before");
  ASSERT_TRUE(eventually([&] { return subjects(10).size() == 1; }));
  node.reset();
  act("meanwhile");
  EXPECT_EQ(log->begin({.action = "pause", .subject = "unfinished"}).outcome, "unknown");
  const AuditLog::Page page = must(log->read({.limit = 10}));
  EXPECT_THAT(page.waiting, ElementsAre(testing::Field(&AuditEntry::subject, "meanwhile")));
  EXPECT_THAT(page.warnings, ElementsAre(HasSubstr("only the entries that wait on this node")));

  log.emplace(client, folder.path(), "here");
  node = must(broker::Node::start(options));
  EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(folder.path() / "outbox/audit"); }));
  EXPECT_THAT(subjects(10), ElementsAre("unfinished unknown", "meanwhile done", "before done"));
}

TEST_F(AuditLogOnBrokers, PagingGivesEachEntryOnceThoughSomeWereWrittenTwice) {
  const stream::NewTopic topic{app::kAuditTopic, 1};
  must(client.create_topics({&topic, 1}));
  std::vector<std::pair<std::string, std::string>> written = {{"foreign", "not an entry"}};
  std::vector<std::string> expected;
  for (int64_t number = 0; number < 1200; ++number) {
    AuditEntry entry{.id = std::to_string(number), .time_ms = number, .subject = std::to_string(number)};
    if (number % 3 == 0) written.emplace_back(entry.id, entry.encode());
    entry.finish({});
    written.emplace_back(entry.id, entry.encode());
    expected.insert(expected.begin(), entry.subject + " done");
  }
  std::vector<schemas::Record> records;
  records.reserve(written.size());
  for (const auto& [key, value] : written) records.push_back({.key = key, .value = value});
  must(client.append(app::kAuditTopic, records));
  EXPECT_EQ(subjects(250), expected);
  EXPECT_EQ(subjects(1000), expected);
  EXPECT_THAT(subjects(1, "subject:3"), ElementsAre("3 done"));
  EXPECT_THAT(must(log->read({.before = 5, .limit = 10})).warnings, ElementsAre(HasSubstr("left out")));
}

TEST_F(AuditLogOnBrokers, RefusalsCannotFloodItAndAnUnwritableFolderLosesNothing) {
  must(base::write_file(folder.path() / "outbox", "a file in the folder's place"));
  for (int count = 0; count < 10 * AuditLog::kRefusalBurst; ++count) log->refuse({.action = "pause"}, {.status = 401});
  act("last");
  ASSERT_TRUE(eventually([&] { return subjects(100, "last").size() == 1; }));
  EXPECT_THAT(subjects(1000, "refused").size(),
              AllOf(testing::Ge(AuditLog::kRefusalBurst), testing::Lt(2 * AuditLog::kRefusalBurst)));
}

TEST_F(AuditLogOnBrokers, ASessionEndsAtItsExpiryAndAtASignOutElsewhere) {
  const std::string secret = "the secret of this cluster";
  const auto provider = std::make_shared<const broker::CredentialProvider>(secret);
  app::Authenticator one(nullptr, provider, client, folder.path() / "one");
  const app::Authenticator other(nullptr, provider, client, folder.path() / "other");
  const auto with_cookie = [&](const app::Session& session) {
    return app::HttpServer::Credentials{.cookies = one.cookie().set(session, false)};
  };
  const app::Session session = one.sign_in({"waltide", secret}).session.value_or(app::Session());
  EXPECT_EQ(other.identify(with_cookie(session)).caller.permission, app::HttpServer::Permission::kAdminister);
  app::Session expired = session;
  expired.expires_ms = base::unix_ms();
  EXPECT_EQ(other.identify(with_cookie(expired)).session_end, "your session has expired");
  EXPECT_TRUE(other.identify({.certified = "waltide"}).caller.refusal);

  EXPECT_EQ(one.sign_out(with_cookie(session)), "waltide");
  EXPECT_TRUE(eventually([&] { return other.identify(with_cookie(session)).session_end == "you have signed out"; }));
  // A process that cannot learn of the sign-out must not take the session for a live one.
  node.reset();
  const app::Authenticator late(nullptr, provider, client, folder.path() / "late");
  EXPECT_TRUE(late.identify(with_cookie(session)).caller.refusal);
}

}  // namespace
