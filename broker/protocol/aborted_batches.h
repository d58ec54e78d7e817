#pragma once

#include <set>

#include "broker/log/batch.h"
#include "broker/protocol/record_messages.h"

namespace broker {

/// Tells a `read_committed` reader which batches of a fetch's answer to skip.
class AbortedBatches {
 public:
  explicit AbortedBatches(const FetchResponse::Partition& answer) {
    if (!answer.aborted_transactions) return;
    for (const auto& [producer_id, first_offset] : *answer.aborted_transactions)
      starts_.emplace(producer_id, first_offset);
  }

  /// Call for each batch in order, markers too.
  bool includes(const BatchHeader& header) {
    if (!header.is_transactional()) return false;
    const auto oldest = starts_.lower_bound({header.producer_id, Offset(0)});
    if (oldest == starts_.end() || oldest->first != header.producer_id || oldest->second > header.base_offset)
      return false;
    if (header.is_control()) starts_.erase(oldest);
    return true;
  }

 private:
  std::set<std::pair<int64_t, Offset>> starts_;
};

}  // namespace broker
