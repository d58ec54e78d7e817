#include "connectors/row_store/pending_rows.h"

#include <algorithm>

namespace connectors {
namespace {

constexpr size_t kKeptBytes = 8 << 20;

}  // namespace

PendingRows::Pair PendingRows::pair_of(const Entry& entry) const {
  const char* key = bytes_.data() + entry.start;
  return {{key, entry.key_size}, {key + entry.key_size, entry.value_size}};
}

std::optional<std::string_view> PendingRows::find(std::string_view key) const {
  const std::optional<size_t> number = index_.find(key, [this](size_t at) { return pair_of(entries_[at]).first; });
  return number ? std::optional(pair_of(entries_[*number]).second) : std::nullopt;
}

void PendingRows::add(const Entry& entry) {
  const auto [number, is_new] =
      index_.insert(pair_of(entry).first, [this](size_t at) { return pair_of(entries_[at]).first; });
  (is_new ? entries_.emplace_back() : entries_[number]) = entry;
}

std::vector<PendingRows::Pair> PendingRows::sorted() const {
  std::vector<Pair> pairs;
  pairs.reserve(entries_.size());
  for (const Entry& entry : entries_) pairs.push_back(pair_of(entry));
  std::ranges::sort(pairs, {}, &Pair::first);
  return pairs;
}

void PendingRows::clear() {
  index_.clear();
  entries_.clear();
  bytes_.clear();
  if (bytes_.capacity() > kKeptBytes) bytes_.shrink_to_fit();
}

}  // namespace connectors
