#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "broker/log/transaction_index.h"

namespace broker {

/// Where a batch lies in its log.
struct Placement {
  Offset base_offset;
  Offset next_offset;
  int64_t max_timestamp = kNoTimestamp;

  void fields(auto& io) { io(base_offset, next_offset, max_timestamp); }
};

/// The sequence number that follows a batch's. They wrap from the highest int32 to zero.
int32_t sequence_after(const BatchHeader& header);

/// The last batches of each idempotent producer of one partition, used to detect retries and gaps in the sequence.
class Producers {
 public:
  /// As many as a client may have in flight.
  static constexpr size_t kRememberedBatches = 5;

  /// Nothing if the batch is next in sequence, and the placement of the original if it is a retry.
  [[nodiscard]] Answer<std::optional<Placement>> check(const BatchHeader& header) const;
  void appended(const BatchHeader& header, int64_t now_ms);
  /// An unknown producer may begin at any sequence number, since its state may have expired. So when its first batch is
  /// rejected, this keeps the batches in flight behind that one from overtaking it.
  void refused(const BatchHeader& header, int64_t now_ms);
  /// Keeps those that have a transaction open.
  void forget_idle_since(int64_t cutoff_ms, const TransactionIndex& transactions);
  /// Forgets the batches from `end` on.
  void truncate(Offset end);

  /// Whether the batch continues the sequence of a producer that this log does not know.
  [[nodiscard]] bool is_unknown_producer_midstream(const BatchHeader& header) const;
  [[nodiscard]] int32_t next_sequence(ProducerEpoch producer) const;
  /// Where the remembered batches begin, in order.
  [[nodiscard]] std::vector<Offset> remembered() const;
  /// The sequence number at which each producer's remembered batches begin. A truncation can go back that far.
  [[nodiscard]] std::map<int64_t, int32_t> first_remembered_sequences() const;

  struct Remembered {
    int32_t base_sequence = 0;
    Placement placement;
    void fields(auto& io) { io(base_sequence, placement); }
  };

  struct Producer {
    int16_t epoch = 0;
    int32_t next_sequence = 0;
    int64_t active_at_ms = 0;
    std::vector<Remembered> batches;
    void fields(auto& io) { io(epoch, next_sequence, active_at_ms, batches); }
  };

  [[nodiscard]] const std::map<int64_t, Producer>& known() const { return producers_; }

  void fields(auto& io) { io(producers_); }

 private:
  std::map<int64_t, Producer> producers_;
  /// Unknown producers whose batches were rejected, with the lowest sequence number that each has tried.
  std::map<int64_t, Producer> rejected_;
};

}  // namespace broker
