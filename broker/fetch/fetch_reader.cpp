#include "broker/fetch/fetch_reader.h"

#include "base/logging/log.h"
#include "broker/replication/replicas.h"

namespace broker {
namespace {

using enum ErrorCode;

/// Gives the offset that the reader may read up to, and lists the aborted transactions that it must skip on the way.
Offset readable_until(Partition& partition, Offset from, Isolation isolation, FetchResponse::Partition& answer) {
  if (isolation != Isolation::kReadCommitted) return partition.high_watermark();
  Offset limit = partition.last_stable_offset();
  answer.aborted_transactions.emplace();
  for (const auto& aborted : partition.log().transactions().aborted_between(from, limit)) {
    answer.aborted_transactions->push_back({aborted.producer_id, aborted.first_offset});
  }
  return limit;
}

ErrorCode read_partition(Partition& partition, const FetchRequest::Partition& asked, Isolation isolation,
                         int64_t budget, bool at_least_one, FetchResponse::Partition& answer,
                         std::deque<std::string>& buffers) {
  Log& log = partition.log();
  if (asked.fetch_offset < log.start_offset() || asked.fetch_offset > log.end_offset()) return kOffsetOutOfRange;
  answer.high_watermark = partition.high_watermark();
  answer.last_stable_offset = partition.last_stable_offset();
  answer.log_start_offset = log.start_offset();
  const int64_t max_bytes = std::max<int64_t>(0, std::min<int64_t>(budget, asked.max_bytes));
  if (max_bytes == 0 && !at_least_one) return kNone;
  const Offset limit = readable_until(partition, asked.fetch_offset, isolation, answer);
  if (partition.replicated()) {
    // Damage that is found here costs the client a retry at the next leader.
    auto bytes = partition.read_checked(asked.fetch_offset, limit, max_bytes, at_least_one);
    if (!bytes) return kStorageError;
    answer.records.bytes = buffers.emplace_back(*std::move(bytes));
    return kNone;
  }
  auto range = log.read(asked.fetch_offset, limit, max_bytes, at_least_one);
  if (!range) {
    base::log_error("Cannot serve a fetch: {}", range.error().text());
    return kStorageError;
  }
  answer.records.range = *std::move(range);
  return kNone;
}

}  // namespace

Partition* FetchReader::read(const std::string& topic, const FetchRequest::Partition& asked,
                             FetchResponse::Partition& answer) {
  const Answer<> allowed = call_.check_topic(Operation::kRead, topic);
  const Answer<Partition*> found =
      allowed ? replicas_.leader_of(topic, asked.index, asked.current_leader_epoch) : std::unexpected(allowed.error());
  Partition* partition = found.value_or(nullptr);
  answer.error = found
                     ? read_partition(*partition, asked, isolation_, max_bytes_ - bytes_, bytes_ == 0, answer, buffers_)
                     : code_of(found);
  bytes_ += static_cast<int64_t>(answer.records.range.size + answer.records.bytes.size());
  if (found && answer.error == kOffsetOutOfRange && asked.fetch_offset > partition->log().end_offset() &&
      partition->replicated() && !confirmed_.contains(partition->key())) {
    answer.error = kNotLeaderOrFollower;
  }
  if (!found || answer.error != kNone) {
    has_failed_ = true;
    return nullptr;
  }
  // A new leader's watermark may be short of its predecessor's, and a reader would take it for the log's end.
  if (!partition->has_current_watermark())
    answer.high_watermark = answer.last_stable_offset = partition->log().end_offset();
  return partition;
}

bool FetchReader::is_caught_up(const Partition& partition, const FetchRequest::Partition& asked) const {
  const bool is_stable_only = isolation_ == Isolation::kReadCommitted;
  return partition.has_current_watermark() &&
         asked.fetch_offset >= (is_stable_only ? partition.last_stable_offset() : partition.high_watermark());
}

}  // namespace broker
