#include "connectors/log/mark_tracker.h"

#include "base/assert.h"
#include "stream/mark_history.h"

namespace connectors {

MarkTracker::MarkTracker(stream::Mark start) : total_(std::move(start)), spans_(1) {}

uint32_t MarkTracker::add_table(const std::string& topic, const std::vector<int64_t>& ends) {
  total_.tables[topic].ends.resize(ends.size());
  const auto first = static_cast<uint32_t>(partitions_.size());
  for (int32_t partition = 0; partition < std::ssize(ends); ++partition) partitions_.emplace_back(topic, partition);
  delivered_ends_.insert(delivered_ends_.end(), ends.begin(), ends.end());
  return first;
}

uintptr_t MarkTracker::count_record(uint32_t partition_number) {
  ++spans_.back().records;
  ++spans_.back().undelivered;
  return sealed_spans() << 32 | partition_number;
}

void MarkTracker::delivered(uintptr_t tag, int64_t offset) {
  Span& span = spans_.at(static_cast<uint32_t>((tag >> 32) - first_span_));
  WT_ASSERT(span.undelivered > 0);
  --span.undelivered;
  int64_t& end = span.ends[static_cast<uint32_t>(tag)];
  delivered_ends_[static_cast<uint32_t>(tag)] = end = std::max(end, offset + 1);
}

void MarkTracker::set_table_state(const std::string& topic, stream::TableMark state) {
  spans_.back().table_states[topic] = std::move(state);
}

void MarkTracker::seal(schemas::Lsn lsn, uint64_t copied, base::Json source_state) {
  spans_.back().source_state = std::move(source_state);
  spans_.back().lsn = lsn;
  spans_.back().copied = copied;
  spans_.emplace_back();
}

void MarkTracker::absorb(Span& span, stream::Mark& delta) {
  for (auto& [topic, state] : span.table_states) {
    stream::TableMark& table = total_.tables.at(topic);
    state.ends = std::move(table.ends);
    table = std::move(state);
    delta.tables[topic].progress = table.progress;
  }
  for (const auto& [number, end] : span.ends) {
    const auto& [topic, partition] = partitions_[number];
    total_.tables.at(topic).ends[partition] = end;
    delta.tables.try_emplace(topic);
  }
  total_.lsn = delta.lsn = span.lsn;
  total_.copied = delta.copied = span.copied;
  total_.source_state = delta.source_state = std::move(span.source_state);
}

std::optional<MarkTracker::Ready> MarkTracker::take_ready(uint64_t max_spans) {
  const auto first_is_ready = [&] {
    return spans_.size() > 1 && first_span_ < max_spans && spans_.front().undelivered == 0;
  };
  if (!first_is_ready()) return std::nullopt;
  stream::Mark delta{.epoch = total_.epoch};
  for (; first_is_ready(); ++first_span_) {
    absorb(spans_.front(), delta);
    spans_.pop_front();
  }
  if (marks_until_checkpoint_-- == 0) {
    // A checkpoint lists every table, which must not make the average mark dearer as the tables become more.
    marks_until_checkpoint_ = std::max<int64_t>(stream::kCheckpointInterval, 2 * std::ssize(total_.tables)) - 1;
    return Ready{total_, first_span_};
  }
  for (auto& [topic, table] : delta.tables) {
    // The progress is large, so it is set aside while the rest is copied.
    stream::TableMark& known = total_.tables.at(topic);
    std::string progress = std::exchange(known.progress, {});
    std::string news = std::move(table.progress);
    table = known;
    table.progress = std::move(news);
    known.progress = std::move(progress);
  }
  return Ready{std::move(delta), first_span_};
}

}  // namespace connectors
