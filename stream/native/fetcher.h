#pragma once

#include "broker/protocol/record_messages.h"
#include "stream/native/cluster.h"
#include "stream/native/fetch_queue.h"

namespace stream::native {

/// Fetches for all the readers of a process that have one isolation level, with one request at a time to each broker.
/// Readers at the same offset of a partition share what is fetched. A reader whose queue is full is left out, so it
/// holds back no other. It lives on the loop's thread.
class Fetcher {
 public:
  Fetcher(Cluster& cluster, broker::Isolation isolation) : cluster_(cluster), isolation_(isolation) {}

  /// Fills `queue` from `offset` on, until the subscription is cancelled or has been given an error.
  void subscribe(std::shared_ptr<Subscription> subscription, std::shared_ptr<FetchQueue> queue, int64_t offset);
  /// Looks again at what is to be fetched, as is due when a queue has gained room.
  void wake();

 private:
  struct Cursor {
    std::shared_ptr<Subscription> subscription;
    std::shared_ptr<FetchQueue> queue;
    int64_t offset = 0;  ///< The next to fetch.
    std::optional<broker::Uuid> topic_id;
    bool is_new = true;     ///< No broker has answered for it yet.
    bool is_behind = true;  ///< The partition had more when a broker last did.
    bool has_ended = false;
    int64_t reported_end = -1;
    uint64_t requested_in = 0;  ///< The number of the last fetch that asked for it.
    uint64_t served_in = 0;     ///< And of the last that brought records.
  };
  struct Partition {
    broker::NodeId leader = broker::kNoNode;
    std::optional<base::Instant> missing_since;
    std::vector<std::shared_ptr<Cursor>> cursors;
  };
  /// One offset of one partition in a request, and the cursors that stood there.
  struct Entry {
    int64_t offset = 0;
    std::vector<std::shared_ptr<Cursor>> cursors;

    [[nodiscard]] const TopicPartition& partition() const { return cursors.front()->subscription->partition; }
  };
  struct InFlight {
    uint64_t number = 0;
    std::weak_ptr<Connection> connection;  ///< Empty once its wait has been ended.
  };

  void dispatch();
  /// Adds the cursors that can be fetched for now to `entries`, or ends the wait of a fetch that lacks one.
  void collect(const Partition& partition, std::map<broker::NodeId, std::vector<Entry>>& entries);
  void send(broker::NodeId node, std::vector<Entry> entries);
  void take_reply(broker::NodeId node, const std::vector<Entry>& entries,
                  const Answer<Reply<broker::FetchRequest>>& reply);
  void deliver(const Entry& entry, const broker::FetchResponse::Partition& answer,
               const std::shared_ptr<const std::string>& frame);
  /// Finds the leaders that are not known, after a pause that grows while some stay unknown.
  void find_leaders();
  void route(const TopicPartition& name, Partition& partition);

  Cluster& cluster_;
  broker::Isolation isolation_;
  std::map<TopicPartition, Partition> partitions_;
  std::map<broker::NodeId, InFlight> in_flight_;
  uint64_t fetches_ = 0;
  bool dispatch_posted_ = false;
  bool finding_leaders_ = false;
  base::Millis find_pause_{};
  base::Instant found_at_;
  std::unique_ptr<base::Scheduler::Timer> find_timer_;
};

}  // namespace stream::native
