#include "connectors/postgres/copy/chunk.h"

namespace connectors::postgres {
namespace {

using schemas::Cell;
using schemas::Row;

constexpr size_t kMaxChangeBytes = 48 << 20;

}  // namespace

std::span<Cell> RowBlock::keep(Row row) {
  const std::span<Cell> kept = arena.copy(row);
  size_t bytes = 0;
  for (const Cell& cell : row) bytes += cell.text.size();
  char* text = arena.make_uninitialised(bytes).data();
  for (Cell& cell : kept) {
    cell.text = {text, cell.text.copy(text, cell.text.size())};
    text += cell.text.size();
  }
  return kept;
}

void Chunk::open(Snapshot snapshot, RowBlock read) {
  snapshot_ = std::move(snapshot);
  read_ = std::move(read);
  for (const std::span<Cell> row : read_.rows) entries_.push_back({row, 1});
  const RowBlock held = std::exchange(changes_, {});
  largest_change_ = 0;
  for (const StreamedChange& change : std::exchange(early_, {})) observe(change);
}

Chunk::Entry* Chunk::find(std::string_view key) {
  std::string text;
  for (size_t index = by_key_.size(); index < entries_.size(); ++index) {
    text.clear();
    encoder_.append_key(text, entries_[index].row);
    by_key_[read_.arena.copy(text)] = index;
  }
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &entries_[found->second];
}

void Chunk::count(std::string_view key, Row row, int64_t change) {
  if (key.empty() || spoiled_) return;
  const size_t bytes = changes_.arena.bytes();
  Entry* entry = find(key);
  if (entry == nullptr) {
    by_key_[changes_.arena.copy(key)] = entries_.size();
    entry = &entries_.emplace_back();
  }
  if (entry->row.empty()) entry->row = changes_.keep(row);
  entry->count += change;
  weigh(bytes);
}

void Chunk::weigh(size_t bytes_before) {
  largest_change_ = std::max(largest_change_, changes_.arena.bytes() - bytes_before);
  spoiled_ = spoiled_ || changes_.arena.bytes() - largest_change_ > kMaxChangeBytes;
}

bool Chunk::is_crowded() const { return changes_.arena.bytes() - largest_change_ > kMaxChangeBytes / 2; }

void Chunk::observe(const StreamedChange& change) {
  const auto& [xid, shape, old_key, new_key, new_row] = change;
  if (spoiled_ || (snapshot_ && snapshot_->sees(xid))) return;
  base::Arena& arena = changes_.arena;
  const size_t bytes = arena.bytes();
  if (!snapshot_) {
    early_.push_back({xid, shape, arena.copy(old_key), arena.copy(new_key), changes_.keep(new_row)});
    return weigh(bytes);
  }
  const bool truncates = old_key.empty() && new_key.empty();
  spoiled_ = (shape != &schema_ && (shape->columns != schema_.columns || shape->key != schema_.key)) ||
             (lending_ && truncates);
  if (spoiled_ || lending_) return;
  if (truncates) {
    truncated_ = true;
    entries_.clear();
    by_key_.clear();
  } else if (schema_.keyless()) {
    count(old_key, {}, -1);
    count(new_key, new_row, 1);
  } else if (Entry* entry = old_key.empty() ? nullptr : find(old_key)) {
    // A row under a new key is in the stream already.
    if (old_key != new_key) entry->count = 0;
    for (size_t column = 0; entry->count > 0 && column < new_row.size(); ++column) {
      if (new_row[column].known()) entry->row[column] = {new_row[column].state, arena.copy(new_row[column].text)};
    }
    weigh(bytes);
  }
}

void Chunk::start_lending() {
  lending_ = true;
  for (Entry& entry : entries_) entry.count = std::min<int64_t>(entry.count, 0);
}

bool Chunk::survives(std::string_view key) {
  if (truncated_) return false;
  Entry* entry = find(key);
  if (entry == nullptr || entry->count >= 0) return true;
  ++entry->count;
  return false;
}

std::vector<Row> Chunk::counted(int64_t sign) const {
  std::vector<Row> all;
  for (const Entry& entry : entries_) {
    if (entry.row.size() != schema_.columns.size()) continue;
    for (int64_t copies = entry.count * sign; copies > 0; --copies) all.emplace_back(entry.row);
  }
  return all;
}

std::vector<Row> Chunk::rows() const { return counted(1); }

std::vector<Row> Chunk::unpaid() const { return counted(-1); }

}  // namespace connectors::postgres
