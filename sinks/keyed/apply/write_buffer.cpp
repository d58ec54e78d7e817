#include "sinks/keyed/apply/write_buffer.h"

namespace sinks::keyed {
namespace {

/// Below this, starting a thread would add more delay than it saves.
constexpr size_t kBackgroundBytes = 256 << 10;

void note_rejected(TableState& state, const Write& write, const std::string& column, base::Error error) {
  if (state.rejected.size() == TableState::kMaxRejected) {
    state.has_more_rejected = true;
    return;
  }
  error.kind = base::ErrorKind::kPermanent;
  state.rejected.emplace(write.key, base::within(std::move(error), "table {}, key {}{}", state.name, write.key,
                                                 column.empty() ? "" : ", column " + column)
                                        .error());
}

}  // namespace

using base::Result;

void WriteBuffer::Batch::clear() {
  arena.clear();
  copies.clear();
  tables.clear();
  places.clear();
  rejected.clear();
  count = 0;
}

void WriteBuffer::add(KeyedTable& table, KeptCopy& kept, const Write& write) {
  Batch& batch = *filling_;
  if (batch.copies.empty() || batch.copies[batch.last].copy != &kept.copy) {
    const auto [place, is_new] = batch.places.try_emplace(&kept.copy, batch.copies.size());
    if (is_new) {
      batch.copies.push_back({&kept.copy});
      batch.tables.push_back(&table);
    }
    batch.last = place->second;
  }
  batch.copies[batch.last].writes.push_back(write);
  ++batch.count;
  kept.is_used = true;
}

void WriteBuffer::reject_last(base::Error error) {
  Batch& batch = *filling_;
  batch.rejected[{batch.last, batch.copies[batch.last].writes.size() - 1}] = std::move(error);
}

Result<> WriteBuffer::send() {
  WT_TRY(await());
  const bool is_small = bytes() < kBackgroundBytes;
  std::swap(filling_, sent_);
  filling_->clear();
  if (sent_->copies.empty()) return {};
  if (is_small) return finish(target_.write(sent_->copies));
  writing_ = base::Async<Outcome>::start([this] { return target_.write(sent_->copies); });
  return {};
}

Result<> WriteBuffer::await() { return writing_.valid() ? finish(writing_.take()) : Result<>(); }

Result<> WriteBuffer::flush() {
  WT_TRY(send());
  return await();
}

Result<> WriteBuffer::finish(const Outcome& outcome) {
  if (!outcome) return base::Failure(outcome.error());
  std::map<const Write*, Rejection> rejections;
  for (const Rejection& rejection : *outcome) rejections.emplace(rejection.write, rejection);
  for (const auto& [at, error] : sent_->rejected) rejections[&sent_->copies[at.first].writes[at.second]].error = error;
  for (size_t place = 0; place < sent_->copies.size(); ++place) {
    TableState& state = sent_->tables[place]->state;
    if (&state.newest()->copy != sent_->copies[place].copy || (rejections.empty() && state.rejected.empty())) continue;
    for (const Write& write : sent_->copies[place].writes) {
      if (const auto earlier = state.rejected.find(write.key); earlier != state.rejected.end())
        state.rejected.erase(earlier);
      if (const auto found = rejections.find(&write); found != rejections.end())
        note_rejected(state, write, found->second.column, found->second.error);
    }
  }
  return {};
}

}  // namespace sinks::keyed
