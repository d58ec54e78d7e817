#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "broker/log/marker.h"

namespace broker {

/// The transactions of one log: those that are open, which hold back `read_committed` readers, and those that were
/// aborted, whose records such readers must skip. Every replica derives it from the batches that it holds.
class TransactionIndex {
 public:
  /// The last marker of a transactional producer, and its open transaction.
  struct Producer {
    int16_t epoch = -1;
    int32_t coordinator_epoch = -1;
    int64_t last_ended = 0;  ///< Marker::transaction.
    Offset last_marker = kNoOffset;
    Offset open_since = kNoOffset;
    int64_t active_at_ms = 0;

    [[nodiscard]] bool is_open() const { return open_since != kNoOffset; }
    void fields(auto& io) { io(epoch, coordinator_epoch, last_ended, last_marker, open_since, active_at_ms); }
  };

  struct Aborted {
    int64_t producer_id = -1;
    Offset first_offset;
    Offset marker_offset;
    Offset stable_offset;  ///< Every transaction that began below this had ended with this marker.

    void fields(auto& io) { io(producer_id, first_offset, marker_offset, stable_offset); }
  };

  /// A fetch does not know where it will end, so it stops early rather than list many more than this.
  static constexpr size_t kAbortedPerFetch = 256;

  /// Whether a producer's new batch agrees with its transactions so far.
  [[nodiscard]] Answer<> check(const BatchHeader& header) const;
  void appended(const Batch& batch, int64_t now_ms);

  /// Call when the high watermark moves. A transaction counts as open until its marker is below that.
  void settle(Offset high_watermark);
  [[nodiscard]] Offset last_stable_offset(Offset high_watermark) const;
  /// The aborted transactions that overlap the offsets from `from` to `limit`. It may lower `limit`.
  [[nodiscard]] std::vector<Aborted> aborted_between(Offset from, Offset& limit) const;
  [[nodiscard]] const std::vector<Aborted>& aborted() const { return aborted_; }

  /// A blank one if the producer is unknown.
  [[nodiscard]] Producer producer(int64_t id) const;
  [[nodiscard]] const std::map<int64_t, Producer>& producers() const { return producers_; }
  /// The producers of the transactions that have no marker, by where each began.
  [[nodiscard]] const std::map<Offset, int64_t>& open() const { return open_; }
  [[nodiscard]] bool empty() const { return producers_.empty() && aborted_.empty() && settled_until_ == Offset(0); }

  /// Whether the leader's compaction may have removed, from `batches`, the marker of a transaction that has been open
  /// here since before `began_before`. The log ends at `end`, and they are to follow.
  [[nodiscard]] bool may_miss_marker(std::string_view batches, Offset end, Offset began_before) const;

  /// False below a marker that was settled, which only an accepted loss asks for.
  [[nodiscard]] bool can_truncate(Offset end) const { return end >= settled_until_; }
  void truncate(Offset end);
  /// Call when the log no longer holds any aborted record below `offset`.
  void forget_aborted_before(Offset offset);
  void forget_idle_since(int64_t cutoff_ms);

  void fields(auto& io) { io(producers_, open_, unsettled_, settled_until_, aborted_); }

 private:
  /// A marker that may yet be truncated.
  struct Unsettled {
    int64_t producer_id = -1;
    Offset marker_offset;
    Producer before;

    void fields(auto& io) { io(producer_id, marker_offset, before); }
  };

  void ended(const Marker& marker, Offset offset, Producer& producer);

  std::map<int64_t, Producer> producers_;
  std::map<Offset, int64_t> open_;
  std::vector<Unsettled> unsettled_;
  Offset settled_until_;
  std::vector<Aborted> aborted_;  ///< In the order of their markers.
};

}  // namespace broker
