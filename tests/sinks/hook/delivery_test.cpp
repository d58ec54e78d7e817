#include <random>
#include <set>

#include "base/net/http_client.h"
#include "base/text/text.h"
#include "sinks/webhook/signature.h"
#include "tests/sinks/hook/hook_fixture.h"

namespace sinks {
namespace {

using base::WorkerState;
using support::Endpoint;
using support::eventually;
using support::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr base::Seconds kUntilReleased{60};

/// How a hook's events reach its endpoint.
class HookDelivery : public HookTest {
 protected:
  HookDelivery() { publish(shop::products()); }

  /// Sets each of `keys` rows to the stocks from `first` up to, and not including, `end`.
  void count_up(int keys, int first, int end) {
    for (int stock = first; stock < end; ++stock) {
      for (int key = 0; key < keys; ++key) insert({std::to_string(key), "Mug", std::to_string(stock)});
    }
    flush();
  }

  void expect_counted_once_in_order(int keys, int end) const {
    std::vector<int64_t> next(keys);
    for (const std::string& body : endpoint.accepted()) {
      const base::Json row = json(body)["after"];
      ASSERT_EQ(row["stock"].integer(), next.at(row["id"].integer())++) << body;
    }
    EXPECT_THAT(next, testing::Each(end));
  }
};

TEST_F(HookDelivery, SendsASignedRequestWithItsOwnMethodHeadersAndBody) {
  webhook().secrets = {"whsec_" + std::string(32, 'A')};
  webhook().method = "PUT";
  webhook().headers = {{"Authorization", "Bearer token"}, {"content-type", "application/vnd.shop+json"}};
  webhook().body = must(rules::Template::parse(R"({"note": "{{ name }}!", "left": {{ stock }}})"));
  const auto hook = start();
  insert({"1", "a\"\r\nb", "7"});
  ASSERT_TRUE(caught_up());
  ASSERT_EQ(endpoint.request_count(), 1U);
  const Endpoint::Request request = endpoint.requests()[0];
  EXPECT_EQ(request.method, "PUT");
  EXPECT_EQ(request.path, "/private-path");
  EXPECT_EQ(request.body, R"({"note": "a\"\r\nb!", "left": 7})");
  EXPECT_EQ(request.header("authorization"), "Bearer token");
  EXPECT_EQ(request.header("content-type"), "application/vnd.shop+json");
  EXPECT_THAT(request.header("webhook-id"), testing::MatchesRegex("shop-0000000000000002-1-t[0-9]{13}"));
  const int64_t timestamp = base::parse_number<int64_t>(request.header("webhook-timestamp")).value_or(0);
  EXPECT_EQ(request.header("webhook-signature"),
            must(webhook::Signer::make(webhook().secrets)).sign(request.header("webhook-id"), timestamp, request.body));
}

TEST_F(HookDelivery, RetriesUnderTheSameIdAndFollowsNoRedirect) {
  endpoint.script([](const auto&) { return Endpoint::Reply{.status = 307, .headers = {{"Location", "/elsewhere"}}}; });
  const auto hook = start();
  count_up(1, 0, 1);
  ASSERT_TRUE(hook->reaches(WorkerState::kRetrying));
  EXPECT_THAT(hook->error(), HasSubstr("answered 307"));
  EXPECT_EQ(lag(), 1);
  endpoint.answer(204);
  ASSERT_TRUE(caught_up());
  EXPECT_TRUE(hook->reaches(WorkerState::kStreaming));
  const auto requests = endpoint.requests();
  ASSERT_GE(requests.size(), 2U);
  for (const Endpoint::Request& request : requests) {
    EXPECT_EQ(request.path, "/private-path");
    EXPECT_EQ(request.body, requests[0].body);
    EXPECT_EQ(request.header("webhook-id"), json(request.body)["id"].text());
  }
}

TEST_F(HookDelivery, AnUnreachableEndpointShowsWithoutItsUrl) {
  webhook().url = "http://" + must(base::reserve_loopback_address()).text() + "/private-path";
  const auto hook = start();
  count_up(1, 0, 1);
  ASSERT_TRUE(hook->reaches(WorkerState::kRetrying));
  EXPECT_THAT(hook->error(), HasSubstr("Connection refused"));
  EXPECT_THAT(hook->error(), Not(testing::ContainsRegex("127|private")));
}

TEST_F(HookDelivery, ASlowOrEndlessReplyIsAFailureAndALongOneIsNot) {
  options.timeout = base::Millis(500);
  endpoint.answer(200, kUntilReleased);
  const auto hook = start();
  count_up(1, 0, 1);
  ASSERT_TRUE(hook->reaches(WorkerState::kRetrying));
  EXPECT_THAT(hook->error(), HasSubstr("timed out"));
  endpoint.script([](const auto&) { return Endpoint::Reply{.body = std::string(1 << 20, 'x'), .endless = true}; });
  ASSERT_TRUE(eventually([&] { return hook->error().contains("had not ended"); }));
  EXPECT_EQ(lag(), 1);
  endpoint.script([](const auto&) { return Endpoint::Reply{.body = std::string(1 << 20, 'x')}; });
  EXPECT_TRUE(caught_up());
}

TEST_F(HookDelivery, KeepsManyKeysInFlightOnConnectionsThatItReuses) {
  options.concurrency = 8;
  endpoint.answer(200, kUntilReleased);
  const auto hook = start();
  count_up(20, 0, 10);
  ASSERT_TRUE(eventually([&] { return endpoint.request_count() == 8; }));
  endpoint.answer(200);
  endpoint.release();
  ASSERT_TRUE(caught_up());
  expect_counted_once_in_order(20, 10);
  std::set<int> connections;
  for (const Endpoint::Request& request : endpoint.requests()) connections.insert(request.client_port);
  EXPECT_LT(connections.size(), 50U);
}

TEST_F(HookDelivery, KeepsEachKeysOrderThroughFailures) {
  endpoint.script([random = std::minstd_rand(support::test_seed())](const auto&) mutable {
    return Endpoint::Reply{random() % 8 == 0 ? 500 : 200, base::Millis(random() % 3)};
  });
  const auto hook = start();
  count_up(30, 0, 10);
  ASSERT_TRUE(caught_up());
  expect_counted_once_in_order(30, 10);
}

TEST_F(HookDelivery, AFailingKeyHoldsBackOnlyItselfEvenAcrossARestart) {
  refuse_bodies_with(R"("id":0,)");
  auto hook = start("one");
  count_up(20, 0, 3);
  ASSERT_TRUE(accepts(57));
  EXPECT_TRUE(hook->reaches(WorkerState::kRetrying));
  hook.reset();
  EXPECT_GT(lag(), 3);
  endpoint.answer(200);
  hook = start("one");
  ASSERT_TRUE(caught_up());
  expect_counted_once_in_order(20, 3);
}

TEST_F(HookDelivery, StopsReadingAPartitionThatHoldsTooMuchAndGoesOnLater) {
  refuse_bodies_with("xxx");
  const auto hook = start();
  const auto partition = [](int key) { return schemas::partition_for(fmt::format(R"({{"id":{}}})", key), 3); };
  int near = 1;
  int far = 1;
  while (partition(near) != partition(0)) ++near;
  while (partition(far) == partition(0)) ++far;
  const std::string large(500'000, 'x');
  for (int stock = 0; stock < 40; ++stock) insert({"0", large, std::to_string(stock)});
  insert({std::to_string(near), "near", "0"});
  insert({std::to_string(far), "far", "0"});
  flush();
  ASSERT_TRUE(eventually([&] { return endpoint.request_count() >= 4 && !endpoint.accepted().empty(); }));
  EXPECT_THAT(accepted("name"), ElementsAre("far"));
  endpoint.answer(200);
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(endpoint.accepted().size(), 42U);
}

TEST_F(HookDelivery, AStopLetsRunningRequestsEndSoThatNothingRepeats) {
  endpoint.answer(200, kUntilReleased);
  auto hook = start("one");
  count_up(5, 0, 4);
  ASSERT_TRUE(eventually([&] { return endpoint.request_count() == 5; }));
  hook->request_stop();
  endpoint.answer(200);
  endpoint.release();
  hook.reset();
  hook = start("one");
  ASSERT_TRUE(caught_up());
  expect_counted_once_in_order(5, 4);
}

TEST_F(HookDelivery, ARequestThatAStopAbandonsIsSentAgain) {
  endpoint.answer(200, kUntilReleased);
  auto hook = start("one");
  count_up(1, 0, 1);
  ASSERT_TRUE(accepts(1));
  hook.reset();
  EXPECT_EQ(lag(), 1);
  endpoint.answer(200);
  hook = start("one");
  ASSERT_TRUE(caught_up());
  EXPECT_THAT(accepted("stock"), ElementsAre("0", "0"));
}

TEST_F(HookDelivery, WorkersHandPartitionsOverInMidFlight) {
  constexpr int kKeys = 12;
  endpoint.answer(200, base::Millis(5));
  int written = 0;
  const auto keep_writing_until = [&](const std::function<bool()>& done) {
    return eventually([&] {
      count_up(kKeys, written, written + 10);
      written += 10;
      return done();
    });
  };
  auto first = start();
  ASSERT_TRUE(keep_writing_until([&] { return first->status().events > 0; }));
  const auto second = start();
  ASSERT_TRUE(keep_writing_until([&] { return second->status().events > 0; }));
  first.reset();
  endpoint.answer(200);
  ASSERT_TRUE(caught_up());
  expect_counted_once_in_order(kKeys, written);
}

TEST_F(HookDelivery, GoesOnAfterTheBrokerRestarts) {
  const auto hook = start("one");
  count_up(5, 0, 2);
  ASSERT_TRUE(accepts(10));
  stop_broker();
  start_broker();
  count_up(5, 2, 4);
  ASSERT_TRUE(caught_up());
  expect_counted_once_in_order(5, 4);
}

TEST_F(HookDelivery, SeveralWorkersInOneProcessShareThePartitions) {
  options.workers = 3;
  options.concurrency = 1;
  endpoint.answer(200, kUntilReleased);
  const auto hook = start("one");
  // The last worker to join gets its partitions only once the others have released them.
  ASSERT_TRUE(hook->reaches(WorkerState::kStreaming));
  count_up(12, 0, 5);
  ASSERT_TRUE(eventually([&] { return endpoint.request_count() == 3; }));
  endpoint.answer(200);
  endpoint.release();
  ASSERT_TRUE(caught_up());
  expect_counted_once_in_order(12, 5);
  EXPECT_EQ(hook->status().events, 60U);
}

TEST_F(HookDelivery, ARowFillsInTheUrlAndHeadersButCannotReshapeThem) {
  webhook().url = endpoint.url("/products/{{ name }}/stock?left={{ stock }}&of={{ name }}");
  webhook().headers = {{"X-Name", "is {{ name }}"}};
  const auto hook = start();
  insert({"1", "../a?b#c@d\r\nX-Admin: 1", "7"});
  insert({"2", "..", "7"});
  flush();
  ASSERT_TRUE(accepts(1));
  ASSERT_TRUE(hook->reaches(WorkerState::kFailed));
  EXPECT_THAT(hook->error(), HasSubstr("would change its path"));
  ASSERT_EQ(endpoint.request_count(), 1U);
  const Endpoint::Request request = endpoint.requests()[0];
  const std::string encoded = "..%2Fa%3Fb%23c%40d%0D%0AX-Admin%3A%201";
  EXPECT_EQ(request.target, fmt::format("/products/{0}/stock?left=7&of={0}", encoded));
  EXPECT_THAT(request.header("x-name"), testing::StartsWith("is ../a?b#c@d"));
  EXPECT_EQ(request.header("x-admin"), "");
}

TEST_F(HookDelivery, TrustsOnlyItsOwnAuthorityAndShowsItsCertificate) {
  const support::Certificates ours;
  const support::Certificates others;
  const Endpoint secure(ours, true);
  webhook().url = secure.url();
  must(establish_start(client, spec, {}));
  count_up(1, 0, 1);
  for (const base::TlsFiles& wrong :
       {base::TlsFiles{"", ours.cert(), ours.key()}, {others.ca(), ours.cert(), ours.key()}, {ours.ca()}}) {
    options.tls = wrong;
    const auto hook = start("one");
    ASSERT_TRUE(hook->reaches(WorkerState::kRetrying));
    EXPECT_EQ(hook->error().contains("not trusted"), wrong.ca != ours.ca()) << hook->error();
  }
  EXPECT_EQ(secure.request_count(), 0U);
  options.tls = {ours.ca(), ours.cert(), ours.key()};
  const auto hook = start("one");
  ASSERT_TRUE(caught_up());
  EXPECT_EQ(secure.request_count(), 1U);
}

TEST_F(HookDelivery, BatchesKeepEachKeysOrderAndSetAsideOnlyTheEventToBlame) {
  options.batch = HookBatch{20};
  options.dead_letter_after = base::Millis(1);
  refuse_bodies_with("poison");
  must(establish_start(client, spec, {}));
  count_up(10, 0, 5);
  insert({"3", "poison", "-1"});
  count_up(10, 5, 10);
  const auto hook = start();
  ASSERT_TRUE(caught_up());
  std::vector<int64_t> next(10);
  for (const std::string& body : endpoint.accepted()) {
    const base::Json batch = json(body);
    EXPECT_LE(batch.items().size(), 20U);
    for (const base::Json& event : batch.items()) {
      ASSERT_EQ(event["after"]["stock"].integer(), next.at(event["after"]["id"].integer())++);
    }
  }
  EXPECT_THAT(next, testing::Each(10));
  EXPECT_LT(endpoint.accepted().size(), 40U);
  EXPECT_EQ(must(hook_admin()->list_dead(10)).total, 1);
}

TEST_F(HookDelivery, KeepsToItsRateLimit) {
  options.rate_limit = 50;
  const auto hook = start();
  const base::Instant began = base::now();
  count_up(26, 0, 1);
  ASSERT_TRUE(caught_up());
  EXPECT_GE(endpoint.requests().back().arrived - began, base::Millis(490));
}

TEST_F(HookDelivery, AnEndpointThatHangsShowsBeforeItsRequestTimesOut) {
  options.timeout = base::Seconds(60);
  endpoint.answer(200, kUntilReleased);
  const auto hook = start();
  count_up(1, 0, 1);
  ASSERT_TRUE(hook->reaches(WorkerState::kRetrying));
  EXPECT_THAT(hook->error(), HasSubstr("slow"));
  EXPECT_THAT(hook->status().details_as<hook::HookStatus>()->next_attempt.value_or(""), testing::EndsWith("Z"));
  endpoint.release();
  EXPECT_TRUE(hook->reaches(WorkerState::kStreaming));
}

TEST_F(HookDelivery, SlackGetsASummaryByDefaultAndItsReasonShows) {
  options.target = SlackTarget{endpoint.url()};
  endpoint.script([](const auto&) { return Endpoint::Reply{.status = 404, .body = "channel_not_found"}; });
  const auto hook = start();
  update({"1", "<b>", "12"}, {"1", "<b>", "9"});
  flush();
  ASSERT_TRUE(hook->reaches(WorkerState::kRetrying));
  EXPECT_EQ(hook->error(), "the endpoint answered 404 (channel_not_found)");
  EXPECT_EQ(json(endpoint.requests()[0].body)["text"].text(),
            "*update* on public.products\nid: 1\nname: &lt;b&gt;\nstock: 12 → 9");
}

TEST(HttpClient, ResolvesANameAndSendsALargeBody) {
  const auto client = must(base::HttpClient::create(1, base::Seconds(30)));
  const Endpoint endpoint;
  const std::string url = "http://localhost" + endpoint.url().substr(endpoint.url().rfind(':'));
  must(client->start(1, {"POST", url, {{"Content-Type", "application/json"}}, std::string(8 << 20, ' ')}));
  auto ended = must(client->advance());
  for (; ended.empty(); ended = must(client->advance())) must(client->wait(base::now() + base::Seconds(60)));
  EXPECT_EQ(ended[0].second.status, 200) << ended[0].second.failure;
  EXPECT_EQ(endpoint.accepted().at(0).size(), 8U << 20);
}

TEST(HttpClient, ReadsRetryAfterAsSecondsOrAsADate) {
  const auto client = must(base::HttpClient::create(1, base::Seconds(30)));
  const Endpoint endpoint(
      [](const auto& request) { return Endpoint::Reply{429, {}, {{"Retry-After", request.body}}}; });
  const auto retry_after = [&](const char* value) {
    must(client->start(1, {"POST", endpoint.url(), {}, value}));
    for (;; must(client->wait(base::now() + base::Seconds(1)))) {
      if (const auto ended = must(client->advance()); !ended.empty()) return ended[0].second.retry_after;
    }
  };
  EXPECT_EQ(retry_after("7"), base::Seconds(7));
  EXPECT_GT(retry_after("Fri, 01 Jan 2100 00:00:00 GMT"), base::Seconds(3600));
  EXPECT_EQ(retry_after("Thu, 01 Jan 2004 00:00:00 GMT"), std::nullopt);
  EXPECT_EQ(retry_after("soon"), std::nullopt);
}

}  // namespace
}  // namespace sinks
