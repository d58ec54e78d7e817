#include "stream/native/cluster.h"

#include <algorithm>

namespace stream::native {
namespace {

using broker::MetadataRequest;

constexpr base::Millis kSweepInterval{250};
constexpr base::Seconds kSeedsInterval{1};
constexpr base::Seconds kAvoidFailedBroker{3};
/// A refresh this soon after the last means that the last did not help, perhaps since its broker is out of date.
constexpr base::Seconds kRepeatedRefresh{1};

base::Address address_of(const std::string& host, int32_t port) { return {host, static_cast<uint16_t>(port)}; }

}  // namespace

Cluster::Cluster(base::EventLoop& loop, ClusterOptions options)
    : loop_(loop),
      find_seeds_(std::move(options.seeds)),
      pool_(loop, std::move(options.own_broker), std::move(options.credentials), options.request_timeout) {
  sweep();
}

std::optional<base::Address> Cluster::pick_broker(bool is_retry) {
  const base::Instant now = loop_.now();
  if (seeds_.empty() || (pool_.failed_at(seeds_.front()) && now >= seeds_due_)) {
    seeds_ = find_seeds_();
    seeds_due_ = now + kSeedsInterval;
  }
  std::vector<base::Address> all = seeds_;
  for (const auto& [node, address] : brokers_) {
    if (std::ranges::count(all, address) == 0) all.push_back(address);
  }
  if (all.empty()) return std::nullopt;
  const auto failed_at = [this](const base::Address& address) { return pool_.failed_at(address); };
  std::vector<base::Address> healthy;
  std::ranges::copy_if(all, std::back_inserter(healthy), [&](const base::Address& address) {
    const std::optional<base::Instant> when = failed_at(address);
    return !when || now - *when > kAvoidFailedBroker;
  });
  if (healthy.empty()) return std::ranges::min(all, {}, failed_at);
  return healthy[is_retry ? ++retries_ % healthy.size() : 0];
}

const Cluster::Topic* Cluster::find_topic(const std::string& name) const {
  const auto found = topics_.find(name);
  return found == topics_.end() ? nullptr : &found->second;
}

broker::NodeId Cluster::leader_of(const TopicPartition& partition) const {
  const Topic* topic = find_topic(partition.topic);
  if (topic == nullptr || partition.partition < 0 || partition.partition >= std::ssize(topic->leaders))
    return broker::kNoNode;
  const broker::NodeId leader = topic->leaders[partition.partition].second;
  return brokers_.contains(leader) ? leader : broker::kNoNode;
}

void Cluster::refresh(const std::set<std::string>& topics, Done done) {
  wanted_topics_.insert(topics.begin(), topics.end());
  awaiting_refresh_.push_back(std::move(done));
  if (!refreshing_) send_refresh();
}

void Cluster::send_refresh() {
  refreshing_ = true;
  MetadataRequest request{std::vector<MetadataRequest::Topic>(), false};
  for (const std::string& topic : std::exchange(wanted_topics_, {})) request.topics->push_back({.name = topic});
  const bool is_retry = loop_.now() - std::exchange(refreshed_at_, loop_.now()) < kRepeatedRefresh;
  send_to_any(request, is_retry, [this, waiting = std::exchange(awaiting_refresh_, {})](const auto& reply) {
    if (reply) take_metadata(*reply);
    for (const Done& done : waiting) done(reply ? Answer<>() : std::unexpected(reply.error()));
    refreshing_ = false;
    if (!awaiting_refresh_.empty()) send_refresh();
  });
}

void Cluster::take_metadata(const broker::MetadataResponse& metadata) {
  brokers_.clear();
  for (const auto& broker : metadata.brokers) brokers_[broker.id] = address_of(broker.host, broker.port);
  for (const auto& described : metadata.topics) {
    if (described.error != ErrorCode::kNone) {
      topics_.erase(described.name.value_or(""));
      continue;
    }
    Topic& topic = topics_[described.name.value_or("")];
    if (topic.id != described.id) topic = {described.id};
    topic.leaders.resize(std::max(topic.leaders.size(), described.partitions.size()),
                         {broker::kNoLeaderEpoch, broker::kNoNode});
    for (const auto& partition : described.partitions) {
      if (partition.index < 0 || partition.index >= std::ssize(topic.leaders)) continue;
      // A broker that is out of date must not bring back a leader that has been replaced.
      auto& known = topic.leaders[partition.index];
      if (partition.leader_epoch >= known.first) known = {partition.leader_epoch, partition.leader};
    }
  }
}

void Cluster::find_coordinator(const std::string& group,
                               const std::function<void(const Answer<base::Address>&)>& done) {
  Coordinator& known = coordinators_[group];
  if (known.address) return done(*known.address);
  send_to_any(broker::FindCoordinatorRequest{group}, std::exchange(known.was_sought, true),
              [&known, done](const auto& reply) {
                if (!reply) return done(std::unexpected(reply.error()));
                if (reply->error != ErrorCode::kNone)
                  return done(std::unexpected(ApiError{reply->error, reply->message.value_or("")}));
                known.node = reply->node_id;
                known.address = address_of(reply->host, reply->port);
                done(*known.address);
              });
}

void Cluster::sweep() {
  sweep_timer_ = loop_.at(loop_.now() + kSweepInterval, [this] { sweep(); });
  std::vector<std::shared_ptr<Connection>> stalled = pool_.sweep();
  if (stalled.empty() || brokers_.size() < 2 || std::exchange(checking_brokers_, true)) return;
  const MetadataRequest only_brokers{std::vector<MetadataRequest::Topic>(), false};
  send_to_any(only_brokers, true, [this, stalled = std::move(stalled), asked_at = loop_.now()](const auto& reply) {
    checking_brokers_ = false;
    if (!reply) return;
    for (const std::shared_ptr<Connection>& connection : stalled) {
      const bool is_listed = std::ranges::any_of(reply->brokers, [&](const auto& broker) {
        return address_of(broker.host, broker.port) == connection->address();
      });
      if (!is_listed && connection->active_at() < asked_at) connection->close();
    }
  });
}

}  // namespace stream::native
