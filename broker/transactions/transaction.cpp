#include "broker/transactions/transaction.h"

#include <algorithm>
#include <array>
#include <utility>

namespace broker {
namespace {

using enum ErrorCode;
using enum TransactionState;

constexpr Transaction::Step kChanged{.changed = true};
constexpr Transaction::Step kNeedsId{.needs_id = true};

}  // namespace

std::string_view name_of(TransactionState state) {
  static constexpr std::array<std::string_view, 6> kNames = {"Empty",        "Ongoing",        "PrepareCommit",
                                                             "PrepareAbort", "CompleteCommit", "CompleteAbort"};
  return kNames.at(std::to_underlying(state));
}

Transaction::Step Transaction::init(std::optional<ProducerEpoch> own, int32_t timeout_ms, const Context& context) {
  // If the id has expired meanwhile, nobody else has it, and the caller starts afresh.
  if (producer_.id < 0) own.reset();
  if (own && *own != producer_ && !was(*own)) return {kProducerFenced};
  if (own && was(*own) && raised_by_ == Cause::kInit) return {};
  if (is_ending()) return {kConcurrentTransactions};
  if (state_ == kOngoing) {
    raise_epoch(own ? Cause::kTimeout : Cause::kFence);
    prepare(false, context);
    return {.error = kConcurrentTransactions, .changed = true};
  }
  if (is_exhausted() && !context.fresh_id) return kNeedsId;
  producer_ = is_exhausted() ? ProducerEpoch{*context.fresh_id, 0}
                             : ProducerEpoch{producer_.id, static_cast<int16_t>(producer_.epoch + 1)};
  previous_ = own.value_or(ProducerEpoch());
  raised_by_ = own ? Cause::kInit : Cause::kFence;
  state_ = kEmpty;
  timeout_ms_ = timeout_ms;
  started_at_ms_ = kNoTimestamp;
  changed_at_ms_ = context.now_ms;
  return kChanged;
}

Transaction::Step Transaction::add(ProducerEpoch caller, std::span<const PartitionKey> partitions,
                                   const Context& context) {
  if (const ErrorCode error = check(caller); error != kNone) return {error};
  if (is_ending()) return {kConcurrentTransactions};
  if (std::ranges::all_of(partitions, [this](PartitionKey key) { return includes(key); })) return {};
  if (state_ != kOngoing) {
    state_ = kOngoing;
    ++number_;
    started_at_ms_ = context.now_ms;
    // The producer has its epoch, so a request under the one before is late.
    raised_by_ = Cause::kFence;
  }
  partitions_.insert(partitions_.end(), partitions.begin(), partitions.end());
  std::ranges::sort(partitions_);
  partitions_.erase(std::unique(partitions_.begin(), partitions_.end()), partitions_.end());
  changed_at_ms_ = context.now_ms;
  return kChanged;
}

Transaction::Step Transaction::end(ProducerEpoch caller, bool commits, bool raises_epoch, const Context& context) {
  if (was(caller) && raised_by_ != Cause::kInit) return end_again(commits, raises_epoch, context);
  if (const ErrorCode error = check(caller); error != kNone) return {error};
  if (!raises_epoch) {
    if (state_ != kOngoing) return {state_ != kEmpty && commits == this->commits() ? kNone : kInvalidTxnState};
    prepare(commits, context);
    return kChanged;
  }
  if (is_ending()) return {kConcurrentTransactions};
  // A producer aborts even if it has heard of no write, since one may be on its way.
  if (state_ != kOngoing && commits) return {kInvalidTxnState};
  if (is_exhausted() && !context.fresh_id) return kNeedsId;
  raise_epoch(Cause::kEnd);
  prepare(commits, context);
  if (producer_.epoch == kLastEpoch) producer_ = {*context.fresh_id, 0};
  return kChanged;
}

Transaction::Step Transaction::end_again(bool commits, bool raises_epoch, const Context& context) {
  if (raised_by_ == Cause::kEnd) return {commits == this->commits() ? kNone : kInvalidTxnState};
  // Only an answer that has the new epoch lets the producer go on.
  if (commits || !raises_epoch) return {kProducerFenced};
  if (producer_.epoch != kLastEpoch) return {};
  if (!context.fresh_id) return kNeedsId;
  producer_ = {*context.fresh_id, 0};
  return kChanged;
}

Transaction::Step Transaction::expire(const Context& context) {
  if (state_ != kOngoing || context.now_ms - started_at_ms_ < timeout_ms_) return {};
  raise_epoch(Cause::kTimeout);
  prepare(false, context);
  return kChanged;
}

Transaction::Step Transaction::abort(const Context& context) {
  if (state_ != kOngoing) return {state_ == kPrepareAbort ? kNone : kInvalidTxnState};
  raise_epoch(Cause::kFence);
  prepare(false, context);
  return kChanged;
}

void Transaction::complete() {
  state_ = commits() ? kCompleteCommit : kCompleteAbort;
  partitions_ = {};
}

ErrorCode Transaction::verify(ProducerEpoch caller) const {
  if (const ErrorCode error = check(caller); error != kNone) return error;
  return state_ == kOngoing ? kNone : kInvalidTxnState;
}

bool Transaction::includes(PartitionKey partition) const { return std::ranges::binary_search(partitions_, partition); }

Marker Transaction::marker(int32_t coordinator_epoch) const {
  return {ended_by_.id, ended_by_.epoch, commits(), coordinator_epoch, number_};
}

bool Transaction::is_ending() const { return state_ == kPrepareCommit || state_ == kPrepareAbort; }

bool Transaction::commits() const { return state_ == kPrepareCommit || state_ == kCompleteCommit; }

ErrorCode Transaction::check(ProducerEpoch caller) const {
  if (caller.id < 0 || (caller.id != producer_.id && caller.id != previous_.id)) return kInvalidProducerIdMapping;
  return caller == producer_ && caller.epoch != kLastEpoch ? kNone : kProducerFenced;
}

void Transaction::raise_epoch(Cause cause) {
  previous_ = producer_;
  raised_by_ = cause;
  ++producer_.epoch;
}

void Transaction::prepare(bool commits, const Context& context) {
  ended_by_ = producer_;
  state_ = commits ? kPrepareCommit : kPrepareAbort;
  changed_at_ms_ = context.now_ms;
  if (partitions_.empty()) complete();
}

}  // namespace broker
