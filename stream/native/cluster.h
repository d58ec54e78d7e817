#pragma once

#include <set>

#include "broker/protocol/cluster_messages.h"
#include "stream/client/errors.h"
#include "stream/native/connection_pool.h"

namespace stream::native {

struct ClusterOptions {
  /// The brokers to ask first. It is called again now and then, on the client's thread, and may give none.
  std::function<std::vector<base::Address>()> seeds;
  std::optional<OwnBroker> own_broker;
  Credentials credentials;
  base::Millis request_timeout = broker_timeout();
};

/// Knows which broker leads each partition and coordinates each group, and sends requests there. It retries nothing,
/// but forgets what a failure puts in doubt. It lives on the loop's thread.
class Cluster {
 public:
  struct Topic {
    broker::Uuid id;
    std::vector<std::pair<broker::LeaderEpoch, broker::NodeId>> leaders;  ///< By partition.
  };
  using Done = std::function<void(const Answer<>&)>;

  Cluster(base::EventLoop& loop, ClusterOptions options);

  [[nodiscard]] base::EventLoop& loop() const { return loop_; }

  /// Asks about these topics again. Calls that come together share a request.
  void refresh(const std::set<std::string>& topics, Done done);
  void forget(const std::string& topic) { topics_.erase(topic); }
  /// Null if it did not exist at the last refresh, or there has been none.
  [[nodiscard]] const Topic* find_topic(const std::string& name) const;
  /// kNoNode if it is not known.
  [[nodiscard]] broker::NodeId leader_of(const TopicPartition& partition) const;
  [[nodiscard]] const std::map<broker::NodeId, base::Address>& brokers() const { return brokers_; }

  /// See ConnectionPool::send().
  template <typename Request>
  std::weak_ptr<Connection> send(broker::NodeId node, const Request& request, OnReply<Request> done,
                                 base::Millis wait = {}) {
    const auto found = brokers_.find(node);
    return send_to(found == brokers_.end() ? std::nullopt : std::optional(found->second), request, std::move(done),
                   wait);
  }

  /// Keeps to one broker while that answers, so that a caller sees its own changes. A retry goes to another.
  template <typename Request>
  void send_to_any(const Request& request, bool is_retry, OnReply<Request> done, base::Millis wait = {}) {
    send_to(pick_broker(is_retry), request, std::move(done), wait);
  }

  /// `error_of` finds the code in the response. A code other than kNone becomes the failure.
  template <typename Request>
  void send_to_coordinator(const std::string& group, Request request,
                           ErrorCode (*error_of)(const typename Request::Response&), OnReply<Request> done,
                           base::Millis wait = {}) {
    const OnReply<Request> judge = [this, group, error_of, done = std::move(done)](Answer<Reply<Request>> reply) {
      const ErrorCode code = reply ? error_of(*reply) : reply.error().code;
      if (is_coordinator_error(code)) coordinators_[group].address.reset();
      done(reply && code != ErrorCode::kNone ? std::unexpected(ApiError{code}) : std::move(reply));
    };
    find_coordinator(group, [this, request = std::move(request), judge, wait](const Answer<base::Address>& address) {
      address ? void(pool_.send(*address, request, judge, wait)) : judge(std::unexpected(address.error()));
    });
  }

  /// As of the last request to it.
  [[nodiscard]] broker::NodeId coordinator_of(const std::string& group) { return coordinators_[group].node; }

 private:
  struct Coordinator {
    broker::NodeId node = broker::kNoNode;
    std::optional<base::Address> address;
    bool was_sought = false;
  };

  template <typename Request>
  std::weak_ptr<Connection> send_to(const std::optional<base::Address>& address, const Request& request,
                                    OnReply<Request> done, base::Millis wait) {
    if (address) return pool_.send(*address, request, std::move(done), wait);
    loop_.post([done = std::move(done)] { done(std::unexpected(ApiError{kNetworkError})); });
    return {};
  }

  std::optional<base::Address> pick_broker(bool is_retry);
  void find_coordinator(const std::string& group, const std::function<void(const Answer<base::Address>&)>& done);
  void send_refresh();
  void take_metadata(const broker::MetadataResponse& metadata);
  /// Closes the stalled connections to brokers that the cluster has given up, which is sooner than they time out.
  void sweep();

  base::EventLoop& loop_;
  const std::function<std::vector<base::Address>()> find_seeds_;
  ConnectionPool pool_;
  std::vector<base::Address> seeds_;
  base::Instant seeds_due_;
  size_t retries_ = 0;

  std::map<broker::NodeId, base::Address> brokers_;
  std::map<std::string, Topic> topics_;
  std::map<std::string, Coordinator> coordinators_;

  std::set<std::string> wanted_topics_;  ///< For the next refresh, as are the next.
  std::vector<Done> awaiting_refresh_;
  bool refreshing_ = false;
  base::Instant refreshed_at_;
  bool checking_brokers_ = false;
  std::unique_ptr<base::Scheduler::Timer> sweep_timer_;
};

}  // namespace stream::native
