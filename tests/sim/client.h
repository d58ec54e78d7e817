#pragma once

#include <deque>
#include <map>
#include <optional>

#include "broker/protocol/cluster_messages.h"
#include "tests/sim/cluster.h"

namespace sim {

/// Speaks Kafka's protocol to the machines, over connections that keep their order. A request that takes too long
/// ends its connection, though what was sent on that may still arrive.
class Client {
 public:
  explicit Client(Cluster& cluster) : cluster_(cluster), world_(cluster.world) {}
  Client(const Client&) = delete;

  /// Calls `done` once, later: with the response, or with null.
  template <typename Request>
  void call(broker::NodeId node, const Request& request, std::function<void(const typename Request::Response*)> done,
            int16_t version = Request::kApi.max_version) {
    const bool flexible = version >= Request::kApi.first_flexible_version;
    broker::Encoder encoder(version, flexible);
    constexpr int32_t kCorrelationId = 0;
    encoder(Request::kApi.key, version, kCorrelationId);
    encoder.classic_string("waltide-sim");
    encoder.end_tagged_fields();
    encoder(request);
    exchange(node, std::move(encoder).finish().at(0).bytes,
             [version, flexible, done = std::move(done)](const std::string* frame) {
               if (frame == nullptr) return done(nullptr);
               broker::Decoder decoder(std::string_view(*frame).substr(2 * sizeof(int32_t)), version, flexible);
               decoder.skip_tagged_fields();
               typename Request::Response response;
               decoder(response);
               done(&response);
             });
  }

  /// Asks brokers at random, until one names a leader.
  void find_leader(const broker::TopicPartition& partition, const std::function<void(broker::NodeId)>& found);
  broker::NodeId any_broker();
  /// Waits as a client does before it tries again.
  void back_off(Task then) { world_.after(world_.between(base::Millis(30), base::Millis(400)), std::move(then)); }

 protected:
  Cluster& cluster_;
  World& world_;

 private:
  using Done = std::function<void(const std::string* frame)>;
  struct Connection;
  class Slot;

  void exchange(broker::NodeId node, std::string request, Done done);

  std::map<broker::NodeId, std::shared_ptr<Connection>> connections_;
};

}  // namespace sim
