#include "broker/log/producers.h"

#include <algorithm>

namespace broker {

int32_t sequence_after(const BatchHeader& header) {
  return static_cast<int32_t>((int64_t{header.base_sequence} + header.last_offset_delta + 1) & INT32_MAX);
}

Answer<std::optional<Placement>> Producers::check(const BatchHeader& header) const {
  const auto found = producers_.find(header.producer_id);
  if (found == producers_.end()) {
    const auto earlier = rejected_.find(header.producer_id);
    if (earlier == rejected_.end() || earlier->second.epoch != header.producer_epoch ||
        header.base_sequence <= earlier->second.next_sequence) {
      return std::nullopt;
    }
    return reject(ErrorCode::kOutOfOrderSequenceNumber, "Producer {} sent sequence number {} where {} is next.",
                  header.producer_id, header.base_sequence, earlier->second.next_sequence);
  }
  const Producer& producer = found->second;
  if (header.producer_epoch < producer.epoch) {
    return reject(ErrorCode::kInvalidProducerEpoch, "Producer {} has moved on from epoch {} to {}.", header.producer_id,
                  header.producer_epoch, producer.epoch);
  }
  const bool same_epoch = header.producer_epoch == producer.epoch;
  for (const auto& [base_sequence, placement] : producer.batches) {
    if (same_epoch && base_sequence == header.base_sequence &&
        placement.next_offset - placement.base_offset == header.record_count) {
      return placement;
    }
  }
  const int32_t expected = same_epoch ? producer.next_sequence : 0;
  if (header.base_sequence != expected) {
    return reject(ErrorCode::kOutOfOrderSequenceNumber, "Producer {} sent sequence number {} where {} is next.",
                  header.producer_id, header.base_sequence, expected);
  }
  return std::nullopt;
}

void Producers::appended(const BatchHeader& header, int64_t now_ms) {
  if (header.producer_id < 0 || header.is_control()) return;
  rejected_.erase(header.producer_id);
  Producer& producer = producers_[header.producer_id];
  if (producer.epoch != header.producer_epoch) producer.batches.clear();
  if (producer.batches.size() == kRememberedBatches) producer.batches.erase(producer.batches.begin());
  producer.batches.push_back({header.base_sequence, {header.base_offset, header.next_offset(), header.max_timestamp}});
  producer.epoch = header.producer_epoch;
  producer.next_sequence = sequence_after(header);
  producer.active_at_ms = now_ms;
}

void Producers::refused(const BatchHeader& header, int64_t now_ms) {
  if (header.producer_id < 0 || header.producer_epoch < 0 || header.base_sequence < 0) return;
  if (producers_.contains(header.producer_id)) return;
  const Producer attempt{header.producer_epoch, header.base_sequence, now_ms};
  Producer& lowest = rejected_.try_emplace(header.producer_id, attempt).first->second;
  if (attempt.epoch != lowest.epoch || attempt.next_sequence < lowest.next_sequence) lowest = attempt;
}

void Producers::forget_idle_since(int64_t cutoff_ms, const TransactionIndex& transactions) {
  const auto is_idle = [&](const auto& entry) {
    return entry.second.active_at_ms < cutoff_ms && !transactions.producer(entry.first).is_open();
  };
  std::erase_if(producers_, is_idle);
  std::erase_if(rejected_, is_idle);
}

void Producers::truncate(Offset end) {
  // Only unacknowledged batches are truncated, and a client has at most kRememberedBatches of those.
  for (auto& [id, producer] : producers_) {
    for (; !producer.batches.empty() && producer.batches.back().placement.next_offset > end;
         producer.batches.pop_back()) {
      producer.next_sequence = producer.batches.back().base_sequence;
    }
  }
}

bool Producers::is_unknown_producer_midstream(const BatchHeader& header) const {
  return header.producer_id >= 0 && header.base_sequence > 0 && !producers_.contains(header.producer_id);
}

int32_t Producers::next_sequence(ProducerEpoch producer) const {
  const auto found = producers_.find(producer.id);
  return found != producers_.end() && found->second.epoch == producer.epoch ? found->second.next_sequence : 0;
}

std::vector<Offset> Producers::remembered() const {
  std::vector<Offset> offsets;
  for (const auto& [id, producer] : producers_) {
    for (const Remembered& batch : producer.batches) offsets.push_back(batch.placement.base_offset);
  }
  std::ranges::sort(offsets);
  return offsets;
}

std::map<int64_t, int32_t> Producers::first_remembered_sequences() const {
  std::map<int64_t, int32_t> sequences;
  for (const auto& [id, producer] : producers_)
    sequences[id] = producer.batches.empty() ? producer.next_sequence : producer.batches.front().base_sequence;
  return sequences;
}

}  // namespace broker
