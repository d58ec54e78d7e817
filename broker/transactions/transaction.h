#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/ids.h"
#include "broker/log/marker.h"
#include "broker/protocol/errors.h"

namespace broker {

/// | State                    | Becomes        | When                                                       |
/// |--------------------------|----------------|------------------------------------------------------------|
/// | Empty, Complete...       | Ongoing        | the producer adds a partition                              |
/// | Ongoing                  | PrepareCommit  | the producer commits                                       |
/// | Ongoing                  | PrepareAbort   | it aborts or is replaced, its time is up, or it is aborted |
/// | PrepareCommit or ...Abort| Complete...    | every partition has the marker                             |
/// | Complete...              | Empty          | a producer starts                                          |
enum class TransactionState : uint8_t {
  kEmpty,
  kOngoing,
  kPrepareCommit,
  kPrepareAbort,
  kCompleteCommit,
  kCompleteAbort
};

/// The state's name in Kafka's protocol.
std::string_view name_of(TransactionState state);

/// One transactional id: its producer and its latest transaction, with no I/O or clock. It is stored whole, so a change
/// to its fields needs a new format version. The driver stores each change, and only then answers or sends markers.
class Transaction {
 public:
  /// A marker may carry this epoch, but no producer gets it. The next one has a new id instead.
  static constexpr int16_t kLastEpoch = INT16_MAX;

  struct Context {
    int64_t now_ms = 0;
    std::optional<int64_t> fresh_id;  ///< A producer id that nobody has had.
  };

  struct Step {
    /// kConcurrentTransactions asks for the same input again, once the transaction that is ending is complete.
    ErrorCode error{};
    bool changed = false;
    bool needs_id = false;  ///< Asks for the same input again, with a fresh id.
  };

  /// Starts a producer, which replaces any other. With `own`, a running producer asks for a new epoch for itself.
  Step init(std::optional<ProducerEpoch> own, int32_t timeout_ms, const Context& context);
  Step add(ProducerEpoch caller, std::span<const PartitionKey> partitions, const Context& context);
  /// With `raises_epoch`, the producer goes on under a new epoch, so that no late request can pass for one of its next
  /// transaction (KIP-890).
  Step end(ProducerEpoch caller, bool commits, bool raises_epoch, const Context& context);
  /// Aborts the transaction if its time is up.
  Step expire(const Context& context);
  /// Aborts the transaction for an operator. Its producer is fenced.
  Step abort(const Context& context);
  /// Call once every partition has the marker.
  void complete();

  /// kNone if the caller's transaction is ongoing. It may then write to the partitions that it includes.
  [[nodiscard]] ErrorCode verify(ProducerEpoch caller) const;
  [[nodiscard]] bool includes(PartitionKey partition) const;
  /// The marker that ends the transaction, while is_ending().
  [[nodiscard]] Marker marker(int32_t coordinator_epoch) const;

  [[nodiscard]] TransactionState state() const { return state_; }
  [[nodiscard]] bool is_ending() const;
  [[nodiscard]] bool is_open() const { return state_ == TransactionState::kOngoing || is_ending(); }
  [[nodiscard]] ProducerEpoch producer() const { return producer_; }
  /// The producer id in the open transaction's records.
  [[nodiscard]] int64_t writer_id() const { return is_ending() ? ended_by_.id : producer_.id; }
  /// Counts the id's transactions, from 1.
  [[nodiscard]] int64_t number() const { return number_; }
  [[nodiscard]] const std::vector<PartitionKey>& partitions() const { return partitions_; }
  [[nodiscard]] int32_t timeout_ms() const { return timeout_ms_; }
  [[nodiscard]] int64_t started_at_ms() const { return started_at_ms_; }
  [[nodiscard]] int64_t changed_at_ms() const { return changed_at_ms_; }

  void fields(auto& io) {
    io(producer_, previous_, raised_by_, ended_by_, state_, number_, partitions_, timeout_ms_, started_at_ms_,
       changed_at_ms_);
  }

 private:
  /// Why the epoch last rose.
  enum class Cause : uint8_t {
    kFence,    ///< The producer was replaced, or an operator aborted it. It never gets another epoch.
    kInit,     ///< It asked for a new epoch.
    kEnd,      ///< It ended a transaction.
    kTimeout,  ///< The coordinator aborted for it. It may go on once it has aborted too.
  };

  [[nodiscard]] ErrorCode check(ProducerEpoch caller) const;
  [[nodiscard]] bool was(ProducerEpoch caller) const { return raised_by_ != Cause::kFence && caller == previous_; }
  [[nodiscard]] bool commits() const;
  [[nodiscard]] bool is_exhausted() const { return producer_.id < 0 || producer_.epoch >= kLastEpoch - 1; }
  Step end_again(bool commits, bool raises_epoch, const Context& context);
  void raise_epoch(Cause cause);
  void prepare(bool commits, const Context& context);

  ProducerEpoch producer_;
  ProducerEpoch previous_;  ///< What the producer had before, so that its retries are recognized.
  Cause raised_by_ = Cause::kFence;
  ProducerEpoch ended_by_;  ///< What the marker carries.
  TransactionState state_ = TransactionState::kEmpty;
  int64_t number_ = 0;
  std::vector<PartitionKey> partitions_;  ///< Sorted.
  int32_t timeout_ms_ = 0;
  int64_t started_at_ms_ = kNoTimestamp;
  int64_t changed_at_ms_ = 0;
};

}  // namespace broker
