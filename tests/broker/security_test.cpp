#include "base/text/encoding.h"
#include "base/text/text.h"
#include "broker/handlers/api.h"
#include "broker/security/credential_provider.h"
#include "broker/security/peer_handshake.h"
#include "controller/messages.h"
#include "tests/broker/every_request.h"
#include "tests/broker/node_fixture.h"

namespace broker {
namespace {

using enum ErrorCode;
using base::ScramHash;

constexpr const char* kSecret = "the secret of this cluster";
constexpr const char* kPassword = "a password";

/// Visits each field of a message, and with `fills` gives every list an item and every name a letter.
struct Walker {
  void operator()(auto&... values) { (walk(values), ...); }
  void since(int /*first*/, auto&... values) { (*this)(values...); }
  void until(int /*last*/, auto&... values) { (*this)(values...); }
  void between(int /*first*/, int /*last*/, auto&... values) { (*this)(values...); }

  template <typename T>
  void walk(T& value) {
    if constexpr (requires { value.fields(*this); }) value.fields(*this);
  }
  template <typename T>
  void walk(std::vector<T>& items) {
    if (fills) items.resize(1);
    for (T& item : items) walk(item);
  }
  template <typename T>
  void walk(std::optional<std::vector<T>>& items) {
    if (fills || items) walk(items ? *items : items.emplace());
  }
  void walk(std::string& text) const { text = fills ? "t" : text; }
  void walk(ErrorCode& code) {
    denied |= code >= kTopicAuthorizationFailed && code <= kClusterAuthorizationFailed;
    denied |= code == kTransactionalIdAuthorizationFailed;
  }

  bool fills = false;
  bool denied = false;
};

/// The client's side of SCRAM-SHA-256. `exchange` gives the broker's answer to a token, or nothing.
bool scram(const std::string& user, const std::string& password,
           const std::function<std::optional<std::string>(const std::string&)>& exchange) {
  const std::string first = "n=" + user + ",r=own";
  const std::string challenge = exchange("n,," + first).value();
  const std::vector<std::string_view> parts = base::split(challenge, ',');
  std::string salt;
  EXPECT_TRUE(base::append_from_base64(salt, parts.at(1).substr(2)));
  const std::string salted =
      base::salt_password(ScramHash::kSha256, password, salt, std::stoi(std::string(parts.at(2).substr(2))));
  std::string last = fmt::format("c=biws,{}", parts[0]);
  std::string proof = base::hmac_sha256(salted, "Client Key");
  const std::string signature = base::hmac_sha256(base::sha256(proof), fmt::format("{},{},{}", first, challenge, last));
  std::ranges::transform(proof, signature, proof.begin(), std::bit_xor<char>());
  base::append_base64(last += ",p=", proof);
  return exchange(last).has_value();
}

class Secured : public NodeFixture {
 protected:
  Secured() {
    create_topic("t");
    produce("t", batch_of({"a"}, base::unix_ms()));
    options.security.credential_provider = std::make_shared<CredentialProvider>(kSecret);
    restart();
    set_password();
  }

  void set_password() const {
    must(node->edit(controller::EditUser{
        .name = "app", .credentials = {base::ScramCredential::of_password(ScramHash::kSha256, kPassword)}}));
  }

  bool log_in(const std::string& user, const std::string& password) {
    client.emplace(options.listen);
    EXPECT_EQ(client->call(SaslHandshakeRequest{"SCRAM-SHA-256"}).error, kNone);
    return scram(user, password, [&](const std::string& token) {
      const SaslAuthenticateResponse answer = client->call(SaslAuthenticateRequest{{token}});
      return answer.error == kNone ? std::optional(answer.token.bytes) : std::nullopt;
    });
  }

  /// The keys of the APIs that tell the present user of a missing right.
  std::set<int16_t> denied_apis() {
    std::set<int16_t> keys;
    for_each_request([&]<typename Request>(Request request) {
      if (Request::kApi.key == SaslHandshakeRequest::kApi.key || Request::kApi.key == SaslAuthenticateRequest::kApi.key)
        return;
      Walker{.fills = true}(request);
      if constexpr (std::same_as<Request, ProduceRequest>) request.acks = 1;
      if constexpr (std::same_as<Request, DeleteTopicsRequest>) request.topics[0].name = "t";
      auto response = client->call(request);
      Walker judge;
      judge(response);
      if (judge.denied) keys.insert(Request::kApi.key);
    });
    return keys;
  }
};

TEST(LoginThrottle, CountsEachUsersFailuresAtEachAddressAndForgetsOneASecond) {
  LoginThrottle throttle;
  const base::Instant now = base::now();
  for (int count = 0; count < 12; ++count) throttle.note_failure("10.0.0.1", "app", now);
  EXPECT_EQ(throttle.failures("10.0.0.1", "app", now + base::Seconds(2)), LoginThrottle::kSpareFailures);
  EXPECT_EQ(throttle.failures("10.0.0.1", "app", now + base::Seconds(12)), 0);
  EXPECT_EQ(throttle.failures("10.0.0.2", "app", now) + throttle.failures("10.0.0.1", "other", now), 0);
}

TEST_F(Secured, AfterManyWrongPasswordsNoneIsCheckedButTheNodesOwn) {
  LoginThrottle& throttle = options.security.credential_provider->throttle();
  const base::Instant before = base::now();
  EXPECT_FALSE(log_in("app", "a guess"));
  EXPECT_GE(throttle.failures("127.0.0.1", "app", before), 1);
  for (int count = 0; count < 100; ++count) {
    for (const char* user : {"app", "waltide"}) throttle.note_failure("127.0.0.1", user, before);
  }
  EXPECT_FALSE(log_in("app", kPassword));
  EXPECT_TRUE(log_in("waltide", kSecret));
}

TEST_F(Secured, EveryApiHangsUpOnAnAnonymousCaller) {
  std::set<int16_t> tried;
  for_each_request([&]<typename Request>(const Request& request) {
    tried.insert(Request::kApi.key);
    WireClient anonymous(options.listen);
    anonymous.send(request);
    const std::set<int16_t> open = {ApiVersionsRequest::kApi.key, SaslHandshakeRequest::kApi.key,
                                    SaslAuthenticateRequest::kApi.key};
    EXPECT_EQ(anonymous.receive_frame().has_value(), open.contains(Request::kApi.key)) << Request::kApi.key;
  });
  EXPECT_EQ(tried.size(), served_apis().size());
}

TEST_F(Secured, EveryApiRefusesAUserWithoutRightsAndServesAnAdmin) {
  ASSERT_TRUE(log_in("waltide", kSecret));
  ASSERT_EQ(only_partition(client->call(OffsetCommitRequest{.group_id = "g", .topics = {{"t", {{}}}}})).error, kNone);
  ASSERT_TRUE(log_in("app", kPassword));
  std::set<int16_t> expected;
  for (const Api* api : served_apis()) expected.insert(api->spec.key);
  // Any user may find the brokers. The last three answer with what the user may see.
  for (const ApiSpec& spec : {SaslHandshakeRequest::kApi, SaslAuthenticateRequest::kApi, ApiVersionsRequest::kApi,
                              DescribeClusterRequest::kApi, ListGroupsRequest::kApi, DescribeLogDirsRequest::kApi,
                              ListTransactionsRequest::kApi}) {
    expected.erase(spec.key);
  }
  EXPECT_EQ(denied_apis(), expected);
  EXPECT_TRUE(client->call(ListGroupsRequest()).groups.empty());
  EXPECT_TRUE(client->call(DescribeLogDirsRequest()).folders.empty());
  EXPECT_TRUE(client->call(MetadataRequest()).topics.empty());

  ASSERT_TRUE(log_in("waltide", kSecret));
  EXPECT_EQ(offset_at("t", ListOffsetsRequest::kLatest), 1);
  EXPECT_EQ(client->call(ListGroupsRequest()).groups.size(), 1);
  EXPECT_THAT(denied_apis(), ElementsAre());
}

TEST_F(Secured, ARightHoldsFromItsGrantToItsRemovalAndAcrossARestart) {
  const controller::Acl acl{"User:app",      controller::Resource::kTopic, "t", controller::Pattern::kLiteral, "*",
                            Operation::kRead};
  ASSERT_TRUE(log_in("waltide", kSecret));
  ASSERT_EQ(client->call(CreateAclsRequest{{acl}}).outcomes.at(0).error, kNone);
  restart();
  ASSERT_TRUE(log_in("app", kPassword));
  EXPECT_EQ(fetch("t", 0).error, kNone);
  EXPECT_THAT(lines_of(fetch("t", 0).records.bytes), ElementsAre("0:a"));
  EXPECT_EQ(produce("t", batch_of({"b"})).error, kTopicAuthorizationFailed);
  must(node->edit(controller::EditAcls{{acl}, false}));
  EXPECT_EQ(fetch("t", 0).error, kTopicAuthorizationFailed);
}

TEST_F(Secured, ATransactionNeedsRightsOnItsIdAndOnWhatItWrites) {
  const auto grant = [&](controller::Resource resource, const std::string& name) {
    must(node->edit(
        controller::EditAcls{{{"User:app", resource, name, controller::Pattern::kPrefixed, "*", Operation::kWrite}}}));
  };
  const FindCoordinatorRequest find{"job-1", FindCoordinatorRequest::KeyType::kTransaction};
  ASSERT_TRUE(log_in("waltide", kSecret));
  ASSERT_EQ(client->call(find).error, kNone);
  const InitProducerIdResponse others = client->call(InitProducerIdRequest{"other", 60'000});
  ASSERT_TRUE(log_in("app", kPassword));
  EXPECT_EQ(client->call(find).error, kTransactionalIdAuthorizationFailed);
  EXPECT_EQ(client->call(InitProducerIdRequest{"job-1", 60'000}).error, kTransactionalIdAuthorizationFailed);

  grant(controller::Resource::kTransactionalId, "job-");
  ASSERT_EQ(client->call(find).error, kNone);
  const ProducerEpoch producer{client->call(InitProducerIdRequest{"job-1", 60'000}).producer_id, 0};
  const auto write = [&](const std::string& id, ProducerEpoch as) {
    const std::string batch = transactional_batch({"b"}, as, 0);
    ProduceRequest request = produce_request("t", batch);
    request.transactional_id = id;
    return only_partition(client->call(request)).error;
  };
  EXPECT_EQ(write("job-1", producer), kTopicAuthorizationFailed);
  EXPECT_EQ(only_partition(client->call(AddPartitionsToTxnRequest{"job-1", producer, {{"t", {0}}}})).error,
            kTopicAuthorizationFailed);
  EXPECT_EQ(client->call(AddOffsetsToTxnRequest{"job-1", producer, "g"}).error, kGroupAuthorizationFailed);
  grant(controller::Resource::kTopic, "t");
  EXPECT_EQ(write("other", {others.producer_id, 0}), kTransactionalIdAuthorizationFailed);
  EXPECT_EQ(write("job-1", producer), kNone);
  EXPECT_EQ(client->call(ListTransactionsRequest()).transactions.size(), 1);
}

TEST_F(Secured, TheDefaultQuotaHoldsForAUserAndNotForTheBuiltInOne) {
  must(node->edit(controller::EditUser{.name = "app", .role = controller::Role::kAdmin}));
  must(node->edit_quota("*", {{controller::Direction::kProduce, 1}}));
  const std::string batch = batch_of({"b"}, base::unix_ms());
  ASSERT_TRUE(log_in("app", kPassword));
  EXPECT_GT(client->call(produce_request("t", batch)).throttle_time_ms, 0);
  ASSERT_TRUE(log_in("waltide", kSecret));
  EXPECT_EQ(client->call(produce_request("t", batch)).throttle_time_ms, 0);
}

TEST_F(Secured, AFetchSessionIsItsUsersAloneAndLearnsOfALostRight) {
  const controller::Acl acl{"User:app",      controller::Resource::kTopic, "t", controller::Pattern::kLiteral, "*",
                            Operation::kRead};
  must(node->edit(controller::EditAcls{{acl}}));
  ASSERT_TRUE(log_in("app", kPassword));
  FetchRequest opening = fetch_request("t", 1);
  opening.session_epoch = 0;
  const int32_t id = client->call(opening).session_id;
  ASSERT_TRUE(log_in("waltide", kSecret));
  EXPECT_EQ(client->call(FetchRequest{.session_id = id, .session_epoch = 1}).error, kFetchSessionIdNotFound);
  ASSERT_TRUE(log_in("app", kPassword));
  ASSERT_EQ(client->call(FetchRequest{.session_id = id, .session_epoch = 1}).session_id, id);
  client->send(FetchRequest{.max_wait_ms = 50'000, .min_bytes = 1, .session_id = id, .session_epoch = 2});
  must(node->edit(controller::EditAcls{{acl}, false}));
  EXPECT_EQ(only_partition(client->receive<FetchRequest>()).error, kTopicAuthorizationFailed);
}

TEST_F(Secured, AConsumerGroupNeitherAssignsNorNamesATopicThatItsUserMayNotDescribe) {
  using controller::Resource;
  const auto allow = [&](Resource resource, const char* name, bool holds = true) {
    must(node->edit(controller::EditAcls{
        {{"User:app", resource, name, controller::Pattern::kLiteral, "*", Operation::kRead}}, holds}));
  };
  ASSERT_TRUE(log_in("waltide", kSecret));
  const Uuid id = client->call(MetadataRequest{.topics = {{{.name = "t"}}}}).topics.at(0).id;
  allow(Resource::kGroup, "g");
  ASSERT_TRUE(log_in("app", kPassword));
  const MetadataResponse::Topic hidden = client->call(MetadataRequest{.topics = {{{id}}}}).topics.at(0);
  EXPECT_EQ(hidden.error, kTopicAuthorizationFailed);
  EXPECT_EQ(hidden.name, std::nullopt);

  ConsumerGroupHeartbeatRequest request{
      .group_id = "g", .member_id = "a", .rebalance_timeout_ms = 60'000, .topics = Lines{"t"}};
  request.owned.emplace();
  EXPECT_EQ(client->call(request).error, kTopicAuthorizationFailed);
  request.topics.reset();
  request.regex = ".*";
  const auto assigned_topics = [&] {
    const ConsumerGroupHeartbeatResponse response = client->call(request);
    request.member_epoch = response.member_epoch;
    request.owned = response.assignment.value().topics;
    return request.owned->size();
  };
  EXPECT_EQ(assigned_topics(), 0);
  allow(Resource::kTopic, "t");
  EXPECT_EQ(assigned_topics(), 1);
  allow(Resource::kTopic, "t", false);
  EXPECT_EQ(client->call(ConsumerGroupDescribeRequest{{"g"}}).groups.at(0).error, kTopicAuthorizationFailed);
  EXPECT_EQ(assigned_topics(), 0);
}

TEST_F(Secured, AFailedLoginOrANewPasswordEndsTheConnection) {
  for (const auto& [user, password] : {std::pair{"app", kSecret}, {"waltide", kPassword}, {"nobody", kPassword}}) {
    EXPECT_FALSE(log_in(user, password)) << user;
    EXPECT_FALSE(client->receive_frame());
  }
  ASSERT_TRUE(log_in("app", kPassword));
  set_password();
  client->send(MetadataRequest());
  EXPECT_FALSE(client->receive_frame());
}

TEST_F(Secured, PlainIsNotOfferedWithoutTls) {
  const SaslHandshakeResponse answer = client->call(SaslHandshakeRequest{"PLAIN"});
  EXPECT_EQ(answer.error, kUnsupportedSaslMechanism);
  EXPECT_THAT(answer.mechanisms, ElementsAre("SCRAM-SHA-256", "SCRAM-SHA-512"));
}

TEST_F(Secured, TheFirstVersionOfTheHandshakeIsFollowedByBareTokens) {
  ASSERT_EQ(client->call(SaslHandshakeRequest{"SCRAM-SHA-256"}, 0).error, kNone);
  EXPECT_TRUE(scram("waltide", kSecret, [&](const std::string& token) {
    std::string frame;
    base::append_be(frame, static_cast<int32_t>(token.size()));
    client->send_bytes(frame + token);
    return client->receive_frame();
  }));
  EXPECT_EQ(offset_at("t", ListOffsetsRequest::kLatest), 1);
}

TEST_F(Secured, AnUnauthenticatedClientGetsLittleRoomAndLittleTime) {
  std::string claim;
  base::append_be(claim, int32_t{1 << 20});
  client->send_bytes(claim);
  EXPECT_FALSE(client->receive_frame());
  options.limits.login = base::Millis(100);
  restart();
  EXPECT_FALSE(client->receive_frame());
}

using ClientLimit = NodeFixture;

TEST_F(ClientLimit, OneTooManyIsHungUpOnAndTheOthersGoOn) {
  options.limits.connections = 1;
  restart();
  create_topic("t");
  EXPECT_FALSE(WireClient(options.listen).receive_frame());
  EXPECT_EQ(produce("t", batch_of({"a"})).error, kNone);
}

TEST_F(ClientLimit, ARequestCannotMultiplyItself) {
  create_topic("t");
  EXPECT_EQ(client->call(DescribeGroupsRequest{{"g", "h", "g"}}).groups.size(), 2);
  EXPECT_EQ(client->call(DescribeConfigsRequest{{2, {ResourceType::kTopic, "t"}}}).resources.size(), 1);
  EXPECT_EQ(client->call(OffsetFetchRequest{"g", {{{"t", {0, 1, 0}}}}}).topics.at(0).partitions.size(), 2);
  ListOffsetsRequest wide = offset_request(std::string(30'000, 't'), 0);
  wide.topics[0].partitions.resize(5000);
  client->send(wide);
  EXPECT_FALSE(client->receive_frame());
}

TEST_F(ClientLimit, AHalfSentRequestRunsOut) {
  options.limits.half_sent = base::Millis(100);
  restart();
  WireClient halting(options.listen);
  halting.send_bytes(WireClient::encode(MetadataRequest()).substr(0, 8));
  EXPECT_FALSE(halting.receive_frame());
  create_topic("t");
}

TEST_F(ClientLimit, AnIdleConnectionRunsOutButNotOneThatWaitsForItsAnswer) {
  create_topic("t");
  options.limits.idle = base::Millis(500);
  restart();
  EXPECT_EQ(only_partition(client->call(fetch_request("t", 0, 1200))).error, kNone);
  EXPECT_FALSE(client->receive_frame());
}

/// Whether the dialler and the listener each come to trust the other.
std::pair<bool, bool> shake(const std::string& secret, const std::string& listeners_secret,
                            std::string_view listeners_binding) {
  PeerHandshake dialler(secret, true);
  PeerHandshake listener(listeners_secret, false);
  while (!dialler.outgoing.empty()) {
    EXPECT_EQ(dialler.outgoing.size(), PeerHandshake::kMessageBytes);
    if (!listener.take(std::exchange(dialler.outgoing, {}), listeners_binding)) break;
    if (!dialler.take(std::exchange(listener.outgoing, {}), "session")) break;
  }
  return {dialler.is_proven(), listener.is_proven()};
}

TEST(PeerHandshakes, NeedTheSameSecretAndTheSameSession) {
  EXPECT_EQ(shake("one", "one", "session"), std::pair(true, true));
  EXPECT_EQ(shake("one", "other", "session"), std::pair(false, false));
  EXPECT_EQ(shake("one", "one", "relayed"), std::pair(false, false));
}

TEST(PeerHandshakes, AreNotPassedByAnEcho) {
  const std::string secret = "one";
  PeerHandshake dialler(secret, true);
  must(dialler.take(std::exchange(dialler.outgoing, {}), ""));
  EXPECT_FALSE(dialler.take(std::exchange(dialler.outgoing, {}), ""));
}

}  // namespace
}  // namespace broker
