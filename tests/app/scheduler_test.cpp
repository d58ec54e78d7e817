#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <random>

#include "app/pipeline/revision.h"
#include "app/pipeline/secrets.h"
#include "app/runtime/report/task_report.h"
#include "app/runtime/scheduler/failure_detector.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using base::Millis;
using support::must;
using testing::ElementsAre;
using Counts = std::map<int32_t, int32_t>;
using enum Job::Kind;

const std::vector<Job> kShop = {
    {"shop", kSource}, {"payment", kManyPerNode, 3}, {"replica", kOnePerNode}, {"notify", kManyPerNode}};

std::map<int32_t, int32_t> loads_of(const Placement& placement) {
  Counts loads;
  for (const auto& [id, counts] : placement) {
    for (const auto& [node, count] : counts) loads[node] += count;
  }
  return loads;
}

TEST(Placement, SpreadsEvenlyAndMovesOnlyWhatALostNodeHad) {
  const Placement three = place(kShop, {1, 2, 3}, {}, {});
  EXPECT_EQ(three.at("payment"), (Counts{{1, 1}, {2, 1}, {3, 1}}));
  EXPECT_EQ(loads_of(three), (Counts{{1, 2}, {2, 2}, {3, 2}}));
  const Placement two = place(kShop, {2, 3}, {}, three);
  EXPECT_EQ(loads_of(two), (Counts{{2, 3}, {3, 3}}));
  for (const char* id : {"replica", "notify"}) EXPECT_EQ(two.at(id), three.at(id));
  // A source does not move back.
  const Placement again = place(kShop, {1, 2, 3}, {}, two);
  EXPECT_EQ(again.at("shop"), two.at("shop"));
  EXPECT_EQ(loads_of(again), loads_of(three));
}

TEST(Placement, HeedsDoubtFitnessRowStoresAndFiles) {
  const Placement three = place(kShop, {1, 2, 3}, {}, {});
  EXPECT_EQ(place(kShop, {2}, {1, 3}, three), three);
  EXPECT_EQ(place({{"shop", kSource, 1, {}, {3}}}, {1, 2, 3}, {}, {}).at("shop"), (Counts{{3, 1}}));
  EXPECT_EQ(place({{"hook", kManyPerNode, 4, {1}}}, {1, 2, 3}, {}, {{"hook", {{1, 4}}}}).at("hook"),
            (Counts{{2, 2}, {3, 2}}));
  EXPECT_EQ(place({{"hook", kManyPerNode, 2, {1}}}, {1}, {}, {}).at("hook"), Counts());
  EXPECT_EQ(place({{"wide", kOnePerNode, 8}}, {1, 2}, {}, {}).at("wide"), (Counts{{1, 1}, {2, 1}}));
  const Placement files = {{"a", {{1, 1}}}, {"b", {{1, 1}}}, {"c", {{1, 1}}}};
  EXPECT_EQ(place({{"a", kLocalFile}, {"b", kLocalFile}, {"c", kLocalFile}}, {1, 2}, {}, files), files);
}

TEST(Placement, IsCompleteEvenAndAtRestWhateverCameBefore) {
  std::mt19937_64 random(support::test_seed());
  const auto below = [&](int32_t limit) { return static_cast<int32_t>(random() % limit); };
  Placement placement;
  for (int round = 0; round < 500; ++round) {
    Nodes nodes = {below(6)};
    for (int more = below(6); more > 0; --more) nodes.insert(below(6));
    std::vector<Job> jobs;
    for (int id = below(10); id >= 0; --id)
      jobs.push_back({std::to_string(id), static_cast<Job::Kind>(id % 3), id % 3 == 0 ? 1 : 1 + below(7)});
    placement = place(jobs, nodes, {}, placement);
    ASSERT_EQ(place(jobs, nodes, {}, placement), placement);
    ASSERT_EQ(placement.size(), jobs.size());
    for (const Job& job : jobs) {
      Counts counts = placement.at(job.id);
      std::multiset<int32_t> shares;
      int32_t total = 0;
      for (const int32_t node : nodes) total += *shares.insert(counts[node]);
      ASSERT_EQ(counts.size(), nodes.size());
      ASSERT_EQ(total, job.kind == kOnePerNode ? std::min<int32_t>(job.workers, std::ssize(nodes)) : job.workers);
      ASSERT_LE(*shares.rbegin() - *shares.begin(), 1);
    }
  }
}

class Rolls : public testing::Test {
 protected:
  /// Time passes, node 1 and the `others` report, and node 1 evaluates its failure detector.
  std::string after(int ms, const Nodes& others, const Nodes& fenced = {}) {
    now += Millis(ms);
    for (const int32_t node : others) failure_detector.heard(node, now);
    failure_detector.heard(1, now);
    const std::optional<FailureDetector::Liveness> liveness = failure_detector.evaluate(now, fenced);
    return liveness ? fmt::format("{}/{}", fmt::join(liveness->present, ""), fmt::join(liveness->doubtful, ""))
                    : "wait";
  }

  base::Instant now = base::now();
  FailureDetector failure_detector;
};

TEST_F(Rolls, GivesUpOnASilentNodeSoonerIfItIsFencedAndAtOnceIfItLeft) {
  failure_detector.add_known_node(5);
  EXPECT_EQ(after(0, {2, 3, 4}), "wait");
  EXPECT_EQ(after(2000, {2, 3, 4}), "1234/5");
  EXPECT_EQ(after(2000, {2, 3, 4}), "1234/");
  failure_detector.left(4);
  EXPECT_EQ(after(1000, {}, {3}), "123/");
  EXPECT_EQ(after(1000, {}, {3}), "12/");
  EXPECT_EQ(after(2000, {}, {3}), "1/");
}

TEST_F(Rolls, ItsOwnAbsenceCountsAgainstNobody) {
  for (int second = 0; second < 5; ++second) after(1000, {2, 3});
  EXPECT_EQ(after(60000, {}), "wait");
  EXPECT_EQ(after(2000, {2}), "12/3");
  EXPECT_EQ(after(2000, {2}), "12/");
}

TEST(Entries, TheWorstInstanceSpeaksForAllUnlessItOnlyStandsBy) {
  using enum base::WorkerState;
  const auto state_of = [](const std::vector<base::WorkerStatus>& statuses) {
    return base::state_name(worst_of(statuses).state);
  };
  EXPECT_EQ(state_of({{kStarting, {}, true}, {kStreaming}}), "streaming");
  EXPECT_EQ(state_of({{kStreaming}, {kCopying}}), "copying");
  EXPECT_EQ(state_of({{kStreaming}, {kRetrying, base::Error(), true}}), "retrying");
}

Revision revision_of(const std::string& text) {
  return must(Revision::parse(text, "store.yaml", [](const std::string&) { return "dbname=shop"; }));
}

TEST(Revisions, DifferByWhatIsWrittenAndNotByItsLayout) {
  const auto changes = [](const std::string& from, const std::string& to) {
    const Revision before = revision_of(from);
    std::vector<std::string> texts;
    for (const Change& change : changes_between(outline_of(before.pipeline), before.written, revision_of(to)))
      texts.push_back(change.text());
    return texts;
  };
  const std::string sink = "\nsinks: {copy: {from: shop, postgres: dbname=b, mode: parallel}}";
  const std::string shop = "sources: {shop: {postgres: '${A:-x}', partitions: 3}}";
  EXPECT_THAT(changes(shop, "sources:\n  shop:\n    partitions: '3'  # Three.\n    postgres: ${A:-x}\n"),
              ElementsAre());
  EXPECT_THAT(changes(shop, "sources: {shop: {postgres: '${A:-y}', partitions: 3}}"),
              ElementsAre("change source shop (postgres)"));
  // The sink's workers follow the source's partitions.
  EXPECT_THAT(changes(shop + sink, "sources: {shop: {postgres: '${A:-x}', partitions: 4}}" + sink),
              ElementsAre("change source shop (partitions)", "change sink copy (workers)"));
  EXPECT_THAT(changes(shop + sink, "sources: {copy: {postgres: dbname=a}}"),
              ElementsAre("add source copy", "remove source shop", "remove sink copy"));
  const std::string debezium = "sources: {shop: {postgres: dbname=a, format: debezium}}\n";
  EXPECT_THAT(changes(debezium, debezium + "sinks: {hook: {from: shop, webhook: 'http://127.0.0.1:1/'}}"),
              ElementsAre("change source shop (before)", "add sink hook"));
}

TEST(Revisions, TellAWebhooksTokensFromItsOrdinaryParts) {
  const auto is_secret = [](std::string_view settings) {
    return !plaintext_secrets(must(written_form(fmt::format("sinks: {{a: {{webhook: {}}}}}", settings), "a.yaml")))
                .empty();
  };
  for (const char* each :
       {"'https://host/run?sv=1&sig=abc'", "'https://host/api?code=abc'", "'https://host/in/x8Kq2LmP9vT4wZ7bN1cR'",
        "'https://host/3f2b8c1e-9a4d-4e6f-b7c2-5d8e1a0f9b3c'", "'https://hooks.zapier.com/hooks/catch/1/ab/'",
        "{url: 'https://host/', headers: {X-Tenant: 9f86d081884c7d659a2feaa0c55ad015}}"}) {
    EXPECT_TRUE(is_secret(each)) << each;
  }
  for (const char* each :
       {"'https://a1b2c3d4e5f6g7h8.example/v2/order-created-notifications?page=1'",
        "'https://host/api/CreateShippingLabelV2/{{ id }}?code={{ code }}'", "'https://host/in/${TOKEN}'",
        "{url: 'https://host/', headers: {Idempotency-Key: '{{ id }}'}}"}) {
    EXPECT_FALSE(is_secret(each)) << each;
  }
}

TEST(Revisions, FindPasswordsInRedisUrls) {
  EXPECT_THAT(plaintext_secrets(must(written_form(R"(
sinks:
  a: {redis: 'redis://:pw@cache'}
  b: {valkey: {url: 'valkeys://ann:pw@cache', key: 'token:{{ id }}'}}
  c: {redis: {url: 'redis://ann:${PW}@cache:6379/1'}}
)",
                                                  "f.yaml"))),
              ElementsAre("sinks.a.redis", "sinks.b.valkey.url"));
}

TEST(Revisions, FindSecretsThatAreNotVariables) {
  EXPECT_THAT(plaintext_secrets(must(written_form("kafka: {ssl.key.pem: a, ssl.ca.pem: b}", "a.yaml"))),
              ElementsAre("kafka.ssl.key.pem"));
  EXPECT_THAT(plaintext_secrets(must(written_form(R"(
sources:
  a: {postgres: 'postgresql://app:pw@db/a'}
  b: {postgres: 'postgresql://app:${PW}@db:5432/b', mask_columns: {t.c: {hash: '${KEY}'}}}
  c: {postgres: 'host=db password=pw'}
  d: {postgres: 'postgresql://app@db:5432/d'}
sinks:
  e: {webhook: {url: 'https://host:8443/', secret: ['${NEW}', old]}}
  f: {slack: 'https://hooks.example/T0'}
  g: {webhook: {url: 'https://host/?page=1&api_key=${KEY}', secret: '${NEW:-old}'}}
  h: {webhook: {url: 'https://host/?page=1&token=t', headers: {X-Api-Key: k, Accept: a, Cookie: 'id=${ID}'}}}
  i: {where: token = 'x', webhook: '${URL:-https://app:pw@host/}'}
)",
                                                  "f.yaml"))),
              ElementsAre("sources.a.postgres", "sources.c.postgres", "sinks.e.webhook.secret", "sinks.f.slack",
                          "sinks.g.webhook.secret", "sinks.h.webhook.url", "sinks.h.webhook.headers.X-Api-Key",
                          "sinks.i.webhook"));
}

}  // namespace
}  // namespace app
