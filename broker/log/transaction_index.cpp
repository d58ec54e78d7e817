#include "broker/log/transaction_index.h"

#include <algorithm>
#include <set>

namespace broker {

Answer<> TransactionIndex::check(const BatchHeader& header) const {
  const Producer known = producer(header.producer_id);
  if (header.producer_id >= 0 && header.producer_epoch < known.epoch) {
    return reject(ErrorCode::kInvalidProducerEpoch, "Producer {} has moved on from epoch {} to {}.", header.producer_id,
                  header.producer_epoch, known.epoch);
  }
  if (known.is_open() && (!header.is_transactional() || header.producer_epoch != known.epoch)) {
    return reject(ErrorCode::kInvalidTxnState,
                  "Producer {} has had a transaction open here since offset {}, and the batch is not part of it.",
                  header.producer_id, known.open_since);
  }
  return {};
}

void TransactionIndex::appended(const Batch& batch, int64_t now_ms) {
  const BatchHeader& header = batch.header;
  if (!header.is_transactional()) return;
  Producer& producer = producers_[header.producer_id];
  if (const std::optional<Marker> marker = Marker::parse(batch)) {
    ended(*marker, header.base_offset, producer);
  } else if (!header.is_control() && !producer.is_open()) {
    producer.open_since = header.base_offset;
    open_[header.base_offset] = header.producer_id;
  }
  producer.epoch = std::max(producer.epoch, header.producer_epoch);
  producer.active_at_ms = now_ms;
}

void TransactionIndex::ended(const Marker& marker, Offset offset, Producer& producer) {
  unsettled_.push_back({marker.producer_id, offset, producer});
  open_.erase(producer.open_since);
  if (producer.is_open() && !marker.commits) {
    aborted_.push_back(
        {marker.producer_id, producer.open_since, offset, open_.empty() ? offset + 1 : open_.begin()->first});
  }
  producer.coordinator_epoch = marker.coordinator_epoch;
  producer.last_ended = marker.transaction;
  producer.last_marker = offset;
  producer.open_since = kNoOffset;
}

void TransactionIndex::settle(Offset high_watermark) {
  const auto rest = std::ranges::lower_bound(unsettled_, high_watermark, {}, &Unsettled::marker_offset);
  if (rest == unsettled_.begin()) return;
  settled_until_ = std::prev(rest)->marker_offset + 1;
  unsettled_ = {rest, unsettled_.end()};
}

Offset TransactionIndex::last_stable_offset(Offset high_watermark) const {
  Offset stable = open_.empty() ? high_watermark : std::min(high_watermark, open_.begin()->first);
  for (const Unsettled& marker : unsettled_) {
    if (marker.before.is_open()) stable = std::min(stable, marker.before.open_since);
  }
  return stable;
}

std::vector<TransactionIndex::Aborted> TransactionIndex::aborted_between(Offset from, Offset& limit) const {
  std::vector<Aborted> found;
  if (from >= limit) return found;
  for (auto next = std::ranges::lower_bound(aborted_, from, {}, &Aborted::marker_offset); next != aborted_.end();
       ++next) {
    if (next->first_offset < limit) found.push_back(*next);
    if (found.size() == kAbortedPerFetch) limit = std::min(limit, found.back().marker_offset + 1);
    if (next->stable_offset >= limit) break;
  }
  return found;
}

TransactionIndex::Producer TransactionIndex::producer(int64_t id) const {
  const auto found = producers_.find(id);
  return found == producers_.end() ? Producer() : found->second;
}

bool TransactionIndex::may_miss_marker(std::string_view batches, Offset end, Offset began_before) const {
  std::set<int64_t> awaited;
  for (auto open = open_.begin(); open != open_.end() && open->first < began_before; ++open) {
    awaited.insert(open->second);
  }
  while (!awaited.empty()) {
    const std::optional<BatchHeader> header = BatchHeader::parse(batches);
    if (!header || header->total_bytes() > batches.size()) break;
    const bool fills_gap = header->record_count == 0 && header->producer_id < 0;
    if (header->base_offset > end || fills_gap) return true;
    if (header->is_control()) awaited.erase(header->producer_id);
    end = header->next_offset();
    batches.remove_prefix(header->total_bytes());
  }
  return false;
}

void TransactionIndex::truncate(Offset end) {
  for (; !unsettled_.empty() && unsettled_.back().marker_offset >= end; unsettled_.pop_back()) {
    producers_[unsettled_.back().producer_id] = unsettled_.back().before;
  }
  aborted_.erase(std::ranges::lower_bound(aborted_, end, {}, &Aborted::marker_offset), aborted_.end());
  open_.clear();
  for (auto& [id, producer] : producers_) {
    if (producer.open_since >= end) producer.open_since = kNoOffset;
    if (producer.is_open()) open_[producer.open_since] = id;
  }
}

void TransactionIndex::forget_aborted_before(Offset offset) {
  aborted_.erase(aborted_.begin(), std::ranges::lower_bound(aborted_, offset, {}, &Aborted::marker_offset));
}

void TransactionIndex::forget_idle_since(int64_t cutoff_ms) {
  std::erase_if(producers_,
                [&](const auto& entry) { return entry.second.active_at_ms < cutoff_ms && !entry.second.is_open(); });
}

}  // namespace broker
