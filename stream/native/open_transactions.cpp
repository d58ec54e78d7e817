#include "stream/native/open_transactions.h"

#include <algorithm>

namespace stream::native {

OpenWrites claim_writes(std::vector<OpenTransaction>& known, OpenWrites writes) {
  for (OpenTransaction& transaction : known) {
    for (auto& [partition, first_offset] : transaction.partitions) {
      if (const auto write = writes.extract({transaction.producer_id, partition}))
        first_offset = write.mapped().first_offset;
    }
  }
  return writes;
}

std::vector<OpenTransaction> stray_transactions(const OpenWrites& unclaimed, const OpenWrites& afterwards,
                                                OpenTransaction::State state) {
  std::vector<OpenTransaction> strays;
  for (const auto& [key, write] : unclaimed) {
    const auto again = afterwards.find(key);
    if (again == afterwards.end() || again->second.first_offset != write.first_offset) continue;
    const auto& [producer_id, partition] = key;
    if (strays.empty() || strays.back().producer_id != producer_id)
      strays.push_back({.state = state, .producer_id = producer_id, .started_at_ms = write.last_write_ms});
    OpenTransaction& stray = strays.back();
    stray.producer_epoch = std::max(stray.producer_epoch, write.producer_epoch);
    stray.started_at_ms = std::min(stray.started_at_ms, write.last_write_ms);
    stray.partitions[partition] = write.first_offset;
  }
  return strays;
}

}  // namespace stream::native
