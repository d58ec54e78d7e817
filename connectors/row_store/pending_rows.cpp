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

std::optional<std::string_view> PendingRows::find(std::string_view key) {
  const auto key_at = [this](size_t number) { return pair_of(entries_[newest_[number]]).first; };
  for (; indexed_ < entries_.size(); ++indexed_) {
    const auto [number, is_new] = index_.insert(pair_of(entries_[indexed_]).first, key_at);
    (is_new ? newest_.emplace_back() : newest_[number]) = indexed_;
  }
  const std::optional<size_t> number = index_.find(key, key_at);
  return number ? std::optional(pair_of(entries_[newest_[*number]]).second) : std::nullopt;
}

std::vector<PendingRows::Pair> PendingRows::sorted() const {
  std::vector<Pair> pairs;
  pairs.reserve(entries_.size());
  for (const Entry& entry : entries_) pairs.push_back(pair_of(entry));
  if (std::ranges::adjacent_find(pairs, std::greater_equal(), &Pair::first) == pairs.end()) return pairs;
  // The last value of each key comes first, and is the one that stays.
  std::ranges::sort(pairs, [](const Pair& left, const Pair& right) {
    const std::strong_ordering order = left.first <=> right.first;
    return order == 0 ? left.first.data() > right.first.data() : order < 0;
  });
  pairs.erase(std::ranges::unique(pairs, {}, &Pair::first).begin(), pairs.end());
  return pairs;
}

void PendingRows::clear() {
  index_.clear();
  indexed_ = 0;
  newest_.clear();
  entries_.clear();
  bytes_.clear();
  if (bytes_.capacity() > kKeptBytes) bytes_.shrink_to_fit();
}

}  // namespace connectors
