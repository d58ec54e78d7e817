#pragma once

#include <deque>
#include <set>

#include "sinks/hook/state/progress.h"

namespace sinks::hook {

/// The last record that was read in each of some partitions.
using LastRecords = std::map<stream::TopicPartition, RecordLocation>;

/// How far a hook that sends transactions is in all its partitions. Its requests finish in order, and its offsets pass
/// a transaction only once all of that is finished. It does no I/O.
class Ledger {
 public:
  void add_partition(const stream::TopicPartition& partition, Progress progress);
  [[nodiscard]] bool has_partition(const stream::TopicPartition& partition) const {
    return progress_.contains(partition);
  }
  /// For a partition whose records are no part of transactions. Whatever is done to it is in the next commit.
  Progress& change(const stream::TopicPartition& partition);

  /// Whether the hook has yet to handle the record.
  [[nodiscard]] bool is_due(const stream::TopicPartition& partition, const RecordLocation& location) const;

  /// A request with that many events waits, and takes `bytes` in memory.
  void add_request(size_t bytes, size_t events);
  /// These records, and those before them, are finished once the requests so far are.
  void add_records(const LastRecords& records);
  /// Finishes the oldest request, and gives the number of its events.
  size_t finish_request();

  [[nodiscard]] size_t held_bytes() const { return held_bytes_; }

  [[nodiscard]] bool has_moved() const { return !moved_.empty(); }
  /// Of the partitions that have moved since the last call.
  stream::Commits take_commits();

 private:
  struct Request {
    size_t bytes = 0;
    size_t events = 0;
    LastRecords records;
  };

  void pass(const LastRecords& records);

  std::map<stream::TopicPartition, Progress> progress_;
  std::set<stream::TopicPartition> moved_;
  std::deque<Request> requests_;
  size_t held_bytes_ = 0;
};

/// Makes `record` the last one, and keeps the position and the time of the one before where it has none.
void move_last(RecordLocation& last, const RecordLocation& record);

}  // namespace sinks::hook
