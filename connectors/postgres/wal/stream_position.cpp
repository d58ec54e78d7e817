#include "connectors/postgres/wal/stream_position.h"

namespace connectors::postgres {

StreamPosition::StreamPosition(schemas::Lsn resume, schemas::Lsn confirmed, LastTransaction last_transaction)
    : origin_(std::min(std::max(confirmed, last_transaction.lsn), resume)),
      reached_(resume),
      last_transaction_(last_transaction),
      retracing_(origin_ < resume) {}

base::Result<> StreamPosition::begin(const Begin& transaction) {
  if (retracing_ && transaction.commit_lsn >= reached_) WT_TRY(reach(reached_));
  transaction_ = transaction;
  ordinal_ = 0;
  return {};
}

base::Result<> StreamPosition::commit(schemas::Lsn end) {
  if (transaction_ && ordinal_ > 0) {
    const LastTransaction last{transaction_->commit_lsn, transaction_->commit_ms, true};
    retracing_ ? void(retraced_ = last) : void(last_transaction_ = last);
  }
  transaction_.reset();
  return reach(end);
}

base::Result<> StreamPosition::reach(schemas::Lsn lsn) {
  if (lsn < reached_) return {};
  const bool expects_last_transaction = last_transaction_.is_commit && last_transaction_.lsn >= origin_;
  if (std::exchange(retracing_, false) &&
      retraced_ != (expects_last_transaction ? std::optional(last_transaction_) : std::nullopt)) {
    return history_lost(kOtherWal);
  }
  reached_ = lsn;
  return {};
}

}  // namespace connectors::postgres
