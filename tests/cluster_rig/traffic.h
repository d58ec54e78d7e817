#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/result.h"
#include "tests/sim/history.h"
#include "tests/support/clients.h"

namespace rig {

/// Clients that write every partition of a topic, read it, and commit a group's offset, from their creation
/// on. What they see is checked as the simulator's is.
class Traffic {
 public:
  struct Options {
    std::string topic = "traffic";
    int32_t partitions = 6;
    size_t record_bytes = 100;
    base::Millis pause{5};  ///< Between one record for each partition and the next.
    stream::Settings producer;
    bool is_native = false;  ///< A node's own client in place of librdkafka.
  };

  Traffic(support::BrokerList cluster, Options options);

  /// Throws unless every partition takes a write that is begun after this call.
  void await_writes();
  /// Likewise, and the group a commit.
  void await_progress();
  /// The longest that a partition has gone without an acknowledgement since the last call.
  base::Millis take_longest_gap();
  /// Stops, reads every partition whole, and throws if any promise has been broken.
  void finish();

  [[nodiscard]] int64_t acknowledged() const { return acknowledged_; }
  /// How often the producer has had to report a write as failed.
  [[nodiscard]] int64_t failed_writes() const { return failed_writes_; }

 private:
  struct Partition {
    sim::History history;
    int64_t sent = 0;
    int64_t acknowledged = 0;  ///< The number after that of the last.
    int64_t position = 0;      ///< The reader's.
    base::Instant acknowledged_at = base::now();
  };

  /// Repeats `attempt` until it is time to stop, and keeps the first violation.
  std::jthread keep(base::Result<> (Traffic::*attempt)(const std::stop_token&));
  [[nodiscard]] stream::Client connect(const stream::Settings& settings = {}) const;
  base::Result<> write(const std::stop_token& stop);
  base::Result<> read(const std::stop_token& stop);
  base::Result<> commit(const std::stop_token& stop);
  void rethrow();

  const support::BrokerList cluster_;
  const Options options_;
  std::mutex mutex_;
  std::deque<Partition> partitions_;
  sim::OffsetHistory offsets_;
  int64_t unconfirmed_offset_ = -1;
  std::string violation_;
  base::Instant::duration longest_gap_{};
  std::atomic<int64_t> acknowledged_ = 0;
  std::atomic<int64_t> failed_writes_ = 0;
  std::atomic<int64_t> commits_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace rig
