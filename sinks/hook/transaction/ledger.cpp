#include "sinks/hook/transaction/ledger.h"

#include <algorithm>

#include "base/assert.h"

namespace sinks::hook {

void move_last(RecordLocation& last, const RecordLocation& record) {
  last = {record.offset, std::max(last.change, record.change), record.ms > 0 ? record.ms : last.ms};
}

void Ledger::add_partition(const stream::TopicPartition& partition, Progress progress) {
  progress_.emplace(partition, std::move(progress));
  moved_.insert(partition);
}

Progress& Ledger::change(const stream::TopicPartition& partition) {
  moved_.insert(partition);
  return progress_.at(partition);
}

bool Ledger::is_due(const stream::TopicPartition& partition, const RecordLocation& location) const {
  const Progress& progress = progress_.at(partition);
  return location.offset >= progress.next() && !progress.is_handled(location);
}

void Ledger::add_request(size_t bytes, size_t events) {
  requests_.push_back({bytes, events});
  held_bytes_ += bytes;
}

void Ledger::add_records(const LastRecords& records) {
  if (requests_.empty()) return pass(records);
  for (const auto& [partition, record] : records) move_last(requests_.back().records[partition], record);
}

size_t Ledger::finish_request() {
  WT_ASSERT(!requests_.empty());
  const Request request = std::move(requests_.front());
  requests_.pop_front();
  held_bytes_ -= request.bytes;
  pass(request.records);
  return request.events;
}

void Ledger::pass(const LastRecords& records) {
  for (const auto& [partition, record] : records) {
    const Progress& progress = progress_.at(partition);
    // Reading begins at a mark, which can be before where the hook stands.
    if (record.offset < progress.next()) continue;
    RecordLocation last{.ms = progress.time_ms()};
    move_last(last, record);
    change(partition).pass(last);
  }
}

stream::Commits Ledger::take_commits() {
  stream::Commits commits;
  for (const stream::TopicPartition& partition : std::exchange(moved_, {}))
    commits[partition] = progress_.at(partition).commit();
  return commits;
}

}  // namespace sinks::hook
