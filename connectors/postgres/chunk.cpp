#include "connectors/postgres/chunk.h"

namespace connectors::postgres {

namespace {

using schemas::Cell;
using schemas::Row;

constexpr size_t kMaxChangeBytes = 64 << 20;

}  // namespace

std::span<Cell> Chunk::keep(Row row) {
  const std::span<Cell> kept = arena_.copy(row);
  for (Cell& cell : kept) cell.text = arena_.copy(cell.text);
  return kept;
}

void Chunk::add(Row row) {
  entries_.push_back({keep(row), 1});
  bytes_read_ = arena_.bytes();
}

Chunk::Entry* Chunk::find(std::string_view key) {
  std::string text;
  for (size_t index = by_key_.size(); index < entries_.size(); ++index) {
    text.clear();
    encoder_.append_key(text, entries_[index].row);
    by_key_[arena_.copy(text)] = index;
  }
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &entries_[found->second];
}

void Chunk::count(std::string_view key, Row row, int64_t change) {
  if (key.empty()) return;
  Entry* entry = find(key);
  if (entry == nullptr) {
    by_key_[arena_.copy(key)] = entries_.size();
    entry = &entries_.emplace_back();
  }
  if (change > 0 && entry->row.empty()) entry->row = keep(row);
  entry->count += change;
}

void Chunk::observe(Xid xid, const schemas::TableSchema& shape, std::string_view old_key, std::string_view new_key,
                    Row new_row) {
  if (snapshot_.sees(xid)) return;
  spoiled_ = spoiled_ || shape.columns != schema_.columns || shape.key != schema_.key ||
             arena_.bytes() - bytes_read_ > kMaxChangeBytes;
  if (spoiled_) return;
  met_key_change_ = met_key_change_ || (!old_key.empty() && !new_key.empty() && old_key != new_key);
  if (old_key.empty() && new_key.empty()) {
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
      if (new_row[column].known()) entry->row[column] = {new_row[column].state, arena_.copy(new_row[column].text)};
    }
  }
}

bool Chunk::survives(std::string_view key) {
  if (truncated_) return false;
  Entry* entry = find(key);
  if (entry == nullptr || entry->count >= 0) return true;
  ++entry->count;
  return false;
}

std::vector<Row> Chunk::rows() const {
  std::vector<Row> all;
  for (const Entry& entry : entries_) all.insert(all.end(), std::max<int64_t>(entry.count, 0), entry.row);
  return all;
}

}  // namespace connectors::postgres
