#include "broker/replication/scrubber.h"

#include "base/logging/log.h"

namespace broker {
namespace {

constexpr int64_t kStepBytes = 2 << 20;
/// Each read counts as at least this many bytes, to account for opening a file.
constexpr int64_t kLeastReadBytes = 16 << 10;

Offset end_of(std::string_view batches) {
  BatchHeader header;
  for (; !batches.empty(); batches.remove_prefix(header.total_bytes())) header = *BatchHeader::parse(batches);
  return header.next_offset();
}

}  // namespace

void Scrubber::step(base::Instant now) {
  for (int64_t budget = kStepBytes; budget > 0 && now >= resting_until_;) {
    Partition* partition = replicas_.first_from(key_);
    if (partition == nullptr) {
      key_ = {};
      offset_ = {};
      resting_until_ = now + interval_;
      return;
    }
    if (std::exchange(key_, partition->key()) != key_) offset_ = {};
    Log& log = partition->log();
    const Offset from = std::max(offset_, log.first_offset());
    std::string batches;
    if (partition->is_readable() && from < log.durable_offset()) {
      base::Result<std::string> read = partition->read_checked(from, log.durable_offset(), budget, true);
      if (!read && !partition->replicated()) base::log_error("{}", read.error().text());
      batches = std::move(read).value_or("");
      budget -= std::max(std::ssize(batches), kLeastReadBytes);
    }
    offset_ = batches.empty() ? Offset() : end_of(batches);
    if (batches.empty()) ++key_.index;
  }
}

}  // namespace broker
