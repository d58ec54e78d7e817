// Clients of both protocols come, go, crash and lose answers, while topics change, saves fail and coordinators are
// replaced. Each partition must have one reader at most throughout, and exactly one once the faults have ended.

#include <gmock/gmock.h>

#include <deque>

#include "broker/groups/membership.h"
#include "tests/broker/consumer_groups/topics.h"
#include "tests/support/expect.h"

namespace broker {
namespace {

using enum ErrorCode;
using Keys = std::set<PartitionKey>;

constexpr base::Millis kStep{100};
constexpr int32_t kSessionMs = 8000;
constexpr int32_t kRebalanceMs = 20'000;
constexpr std::array<const char*, 3> kTopicNames = {"a", "b", "c"};

struct ModelClient {
  enum class Protocol { kConsumer, kEager, kCooperative };

  Protocol protocol = Protocol::kConsumer;
  std::optional<std::string> instance;
  std::vector<std::string> topics;
  std::string id;
  int32_t epoch = 0;
  Keys reading;
  Keys assigned;
  std::optional<Keys> reported;  ///< What it last said that it reads. Nothing if it must say everything again.
  bool waits = false;
  bool must_join = true;
  std::optional<JoinGroupResponse> must_sync;
  bool has_ended = false;
};

class RandomGroup : TestTopics {
 public:
  explicit RandomGroup(uint64_t seed) : random_(seed), mixes_(seed % 3 > 0) {
    context.timing.session_timeout = base::Millis(kSessionMs);
    for (const char* name : kTopicNames) grow(name, 1 + below(6));
  }

  void run() {
    for (int step = 0; step < 700 && !testing::Test::HasFailure(); ++step) {
      is_faulty_ = step < 400;
      if (is_faulty_) inject_faults();
      for (const auto& client : clients_) {
        if (!client->waits && below(2) == 0) act(client);
        drive();
      }
      now_ += kStep;
      if (group_.next_deadline() && *group_.next_deadline() <= now_) group_.tick(now_);
      drive();
      check_one_reader();
    }
    check_converged();
  }

 private:
  using Client = std::shared_ptr<ModelClient>;
  using enum ModelClient::Protocol;

  int32_t below(int32_t limit) { return static_cast<int32_t>(random_() % limit); }
  bool rarely(int32_t one_in) { return is_faulty_ && below(one_in) == 0; }

  std::vector<std::string> some_topics() {
    std::vector<std::string> names;
    std::ranges::copy_if(kTopicNames, std::back_inserter(names), [&](const char*) { return below(4) > 0; });
    return names;
  }

  void inject_faults() {
    if (clients_.size() < 6 && rarely(12)) start_client();
    if (!clients_.empty() && rarely(25)) stop_client(below(static_cast<int32_t>(clients_.size())));
    if (!clients_.empty() && rarely(40)) {
      ModelClient& client = *clients_[below(static_cast<int32_t>(clients_.size()))];
      client.topics = some_topics();
      client.reported.reset();
      client.must_join = true;
    }
    if (rarely(60)) {
      const char* name = kTopicNames.at(below(3));
      // Classic members go by names, and so cannot tell a topic from its successor.
      if (!mixes_ && below(2) == 0) remove(name);
      const controller::TopicInfo* topic = metadata.find_topic(name);
      grow(name, 1 + (topic == nullptr ? 0 : static_cast<int32_t>(topic->partitions.size())));
    }
    is_log_stalled_ = is_log_stalled_ ? below(4) > 0 : rarely(15);
    if (rarely(is_log_stalled_ ? 10 : 100)) {
      for (int32_t kept = below(2); kept > 0 && !saves_.empty(); --kept) commit_oldest();
      saves_.clear();
      group_.abandon();
      group_ = Membership(log_, context, now_, Group::kMaxSessionTimeout);
    }
  }

  void start_client() {
    ModelClient client{mixes_ ? static_cast<ModelClient::Protocol>(std::max(0, below(4) - 1)) : kConsumer};
    client.instance = fmt::format("instance-{}", below(8));
    if (std::ranges::any_of(clients_, [&](const Client& other) { return other->instance == client.instance; }) ||
        below(2) == 0) {
      client.instance.reset();
    }
    client.topics = some_topics();
    if (client.protocol == kConsumer) client.id = fresh_id();
    clients_.push_back(std::make_shared<ModelClient>(client));
  }

  void stop_client(int32_t index) {
    const Client client = clients_[index];
    clients_.erase(clients_.begin() + index);
    client->has_ended = true;
    if (below(3) == 0 || client->id.empty()) return;
    if (client->protocol == kConsumer) {
      group_.heartbeat(
          {"g", client->id, client->instance ? -2 : -1, client->instance}, {}, context, [](const auto&) {}, now_);
    } else if (!client->instance) {
      group_.leave(client->id, {}, now_);
    }
    drive();
  }

  std::string fresh_id() { return fmt::format("{}-{}", below(100), ++ids_); }

  void act(const Client& client) {
    if (!is_faulty_ || below(4) == 0) {
      const size_t dropped =
          std::erase_if(client->reading, [&](PartitionKey key) { return !client->assigned.contains(key); });
      client->must_join |= dropped > 0;
    }
    if (client->protocol == kConsumer) return beat(client);
    if (client->must_sync) return sync(client);
    // A cooperative member gives partitions up before it joins again.
    if (client->must_join && client->reading == client->assigned) return join(client);
    take_error(*client, group_.heartbeat({client->epoch, client->id, client->instance}, now_));
  }

  /// Wraps what a client does with an answer, which may be lost instead.
  template <typename Response>
  std::function<void(const Response&)> receiver(const Client& client, std::function<void(const Response&)> take) {
    client->waits = true;
    return [this, client, take = std::move(take)](const Response& response) {
      EXPECT_TRUE(std::exchange(client->waits, false)) << "It was answered twice.";
      if (client->has_ended) return;
      rarely(10) ? take_error(*client, kRequestTimedOut) : take(response);
      check_one_reader();
    };
  }

  void take_error(ModelClient& client, ErrorCode error) const {
    if (error == kNone) return;
    client.reported.reset();
    client.must_join = true;
    if (error != kUnknownMemberId && error != kFencedMemberEpoch && error != kIllegalGeneration &&
        error != kFencedInstanceId)
      return;
    // A classic group may forget a member that it has not saved. Nothing else here is a cause to be fenced.
    if (!mixes_) ADD_FAILURE() << client.id << " was fenced with " << std::to_underlying(error);
    client.reading = client.assigned = {};
    client.epoch = 0;
    if (client.protocol != kConsumer && error != kIllegalGeneration) client.id.clear();
  }

  void beat(const Client& client) {
    ConsumerGroupHeartbeatRequest request{"g", client->id, client->epoch, client->instance};
    if (!client->reported || client->epoch == 0) {
      request.rebalance_timeout_ms = kRebalanceMs;
      request.topics = client->topics;
      if (client->id.ends_with('7')) request.assignor = "range";
    }
    if (client->reported != client->reading) request.owned = by_topic_id(client->reading);
    client->reported = client->reading;
    ASSERT_TRUE(validate(request));
    const auto take = [this, client](const Answer<ConsumerGroupHeartbeatResponse>& answer) {
      if (!answer) return take_error(*client, answer.error().code);
      client->epoch = answer->member_epoch;
      if (answer->assignment) take_assignment(*client, keys_in(*answer->assignment));
    };
    group_.heartbeat(request, {}, context, receiver<Answer<ConsumerGroupHeartbeatResponse>>(client, take), now_);
  }

  static void take_assignment(ModelClient& client, const Keys& assigned) {
    client.assigned = assigned;
    client.reading.insert(assigned.begin(), assigned.end());
  }

  void join(const Client& client) {
    if (client->protocol == kEager) client->reading = client->assigned = {};
    client->must_join = false;
    const Blob subscription = ClassicSubscription{client->topics, {}, by_name(client->reading)}.encode();
    const auto take = [this, client](const JoinGroupResponse& response) {
      if (response.error == kNone || response.error == kMemberIdRequired) client->id = response.member_id;
      if (response.error != kNone) return take_error(*client, response.error);
      client->epoch = response.generation;
      client->must_sync = response;
    };
    group_.join({"g", kSessionMs, kRebalanceMs, client->id, client->instance, "consumer", {{"sticky", subscription}}},
                {.fresh_member_id = fresh_id(), .learns_id_first = true}, receiver<JoinGroupResponse>(client, take),
                now_);
  }

  void sync(const Client& client) {
    SyncGroupRequest request{"g", {client->epoch, client->id, client->instance}};
    request.assignments = assign_as_leader(std::exchange(client->must_sync, {})->members);
    const auto take = [this, client](const SyncGroupResponse& response) {
      if (response.error != kNone) return take_error(*client, response.error);
      take_assignment(*client,
                      by_id(ClassicAssignment::parse(response.assignment).value_or(ClassicAssignment()).topics));
    };
    group_.sync(request, receiver<SyncGroupResponse>(client, take), now_);
  }

  /// Leaves out what another member still owns, as a cooperative leader does.
  std::vector<SyncGroupRequest::Assignment> assign_as_leader(const std::vector<JoinGroupResponse::Member>& members) {
    std::vector<std::shared_ptr<const TopicSizes>> topics;
    std::deque<Partitions> owned;
    std::vector<Assignee> assignees;
    Keys all_owned;
    for (const auto& member : members) {
      const ClassicSubscription subscription = ClassicSubscription::parse(member.metadata).value();
      const Keys keys = by_id(subscription.owned);
      all_owned.insert(keys.begin(), keys.end());
      topics.push_back(context.topics.resolve({subscription.topics}));
      assignees.push_back({member.id, {}, topics.back().get(), &owned.emplace_back(keys.begin(), keys.end())});
    }
    std::vector<SyncGroupRequest::Assignment> assignments;
    for (size_t at = 0; const Partitions& target : assignors()[0].assign(assignees)) {
      Keys share(target.begin(), target.end());
      std::erase_if(
          share, [&](PartitionKey key) { return all_owned.contains(key) && std::ranges::count(owned[at], key) == 0; });
      assignments.push_back({members[at++].id, ClassicAssignment{by_name(share)}.encode()});
    }
    return assignments;
  }

  [[nodiscard]] std::vector<PerTopic<int32_t>> by_name(const Keys& keys) const {
    std::vector<PerTopic<int32_t>> topics;
    for (const auto& [id, indexes] : by_topic_id(keys)) topics.push_back({metadata.find_topic(id)->name, indexes});
    return topics;
  }

  [[nodiscard]] Keys by_id(const std::vector<PerTopic<int32_t>>& topics) const {
    Keys keys;
    for (const auto& [name, indexes] : topics) {
      for (const int32_t index : indexes) keys.insert({id_of(name), index});
    }
    return keys;
  }

  /// A save is refused at once, or else lands in order, perhaps reported as failed.
  void drive() {
    if (std::optional<Membership::Save> save = group_.take_unsaved()) {
      rarely(15) ? group_.saved(save->number, kCoordinatorNotAvailable, now_) : saves_.push_back(*std::move(save));
    }
    while (!saves_.empty() && (!is_faulty_ || (!is_log_stalled_ && below(2) == 0))) {
      const uint64_t number = commit_oldest();
      group_.saved(number, rarely(20) ? kCoordinatorNotAvailable : kNone, now_);
    }
  }

  uint64_t commit_oldest() {
    const Membership::Save save = std::move(saves_.front());
    saves_.pop_front();
    for (const MembershipRecord& record : save.records) log_.apply(record);
    return save.number;
  }

  /// A client that a classic group has dropped reads on until it is told, but cannot commit.
  void check_one_reader() {
    std::set<std::string> members;
    if (mixes_) {
      for (const auto& member : group_.describe().members) members.insert(member.id);
    }
    Keys read;
    for (const Client& client : clients_) {
      if (mixes_ && !members.contains(client->id)) continue;
      for (const PartitionKey key : client->reading) {
        ASSERT_TRUE(read.insert(key).second) << client->id << " is a second reader of partition " << key.index;
      }
    }
  }

  void check_converged() {
    Keys wanted;
    Keys read;
    for (const Client& client : clients_) {
      const auto topics = context.topics.resolve({client->topics});
      for (const auto& [id, size] : *topics) {
        for (int32_t index = 0; index < size; ++index) wanted.insert({id, index});
      }
      for (const PartitionKey key : client->reading)
        EXPECT_TRUE(topics->contains(key.topic) && read.insert(key).second);
      EXPECT_EQ(group_.check_commit({client->epoch, client->id}, {}, now_), kNone);
    }
    const bool is_classic = !clients_.empty() && std::ranges::count(clients_, kConsumer, &ModelClient::protocol) == 0;
    if (!clients_.empty()) {
      EXPECT_EQ(group_.consumer_group() == nullptr, is_classic);
    }
    // The model's classic leader does not watch the topics.
    if (!is_classic) {
      EXPECT_EQ(read, wanted);
    }
    EXPECT_EQ(group_.classic_state(), clients_.empty() ? GroupState::kEmpty : GroupState::kStable);
    EXPECT_EQ(group_.describe().members.size(), clients_.size());
    group_.retry_save();
    drive();
    EXPECT_EQ(log_.consumers.size(), is_classic ? 0 : clients_.size());
  }

  std::mt19937_64 random_;
  bool mixes_;
  bool is_faulty_ = true;
  bool is_log_stalled_ = false;
  base::Instant now_;
  int ids_ = 0;
  std::vector<Client> clients_;
  Membership group_;
  std::deque<Membership::Save> saves_;
  StoredMembership log_;
};

TEST(RandomConsumerGroup, NoPartitionHasTwoReadersAndEachEndsWithOne) {
  for (uint64_t seed = support::test_seed(), end = seed + 40; seed != end && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("WALTIDE_SEED={}", seed));
    RandomGroup(seed).run();
  }
}

}  // namespace
}  // namespace broker
