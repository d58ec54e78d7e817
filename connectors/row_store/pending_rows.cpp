#include "connectors/row_store/pending_rows.h"

#include <algorithm>

namespace connectors {
namespace {

constexpr size_t kFewestSlots = 64;
constexpr size_t kKeptBytes = 8 << 20;
/// Clearing a table that is larger than this many times its entries costs more than growing a new one.
constexpr size_t kSparse = 64;

}  // namespace

PendingRows::Pair PendingRows::pair_of(const Entry& entry) const {
  const char* key = bytes_.data() + entry.start;
  return {{key, entry.key_size}, {key + entry.key_size, entry.value_size}};
}

size_t PendingRows::slot_of(std::string_view key) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>()(key) & mask;
  while (slots_[slot] != 0 && pair_of(entries_[slots_[slot] - 1]).first != key) slot = (slot + 1) & mask;
  return slot;
}

std::optional<std::string_view> PendingRows::find(std::string_view key) const {
  const uint32_t number = entries_.empty() ? 0 : slots_[slot_of(key)];
  return number == 0 ? std::nullopt : std::optional(pair_of(entries_[number - 1]).second);
}

void PendingRows::index(const Entry& entry) {
  if (2 * entries_.size() >= slots_.size()) {
    slots_.assign(std::max(kFewestSlots, 4 * slots_.size()), 0);
    for (uint32_t at = 0; at < entries_.size(); ++at) slots_[slot_of(pair_of(entries_[at]).first)] = at + 1;
  }
  uint32_t& number = slots_[slot_of(pair_of(entry).first)];
  if (number == 0) {
    entries_.emplace_back();
    number = entries_.size();
  }
  entries_[number - 1] = entry;
}

std::vector<PendingRows::Pair> PendingRows::sorted() const {
  std::vector<Pair> pairs;
  pairs.reserve(entries_.size());
  for (const Entry& entry : entries_) pairs.push_back(pair_of(entry));
  std::ranges::sort(pairs, {}, &Pair::first);
  return pairs;
}

void PendingRows::clear() {
  slots_.assign(slots_.size() > kSparse * entries_.size() ? 0 : slots_.size(), 0);
  entries_.clear();
  bytes_.clear();
  if (bytes_.capacity() > kKeptBytes) bytes_.shrink_to_fit();
}

}  // namespace connectors
