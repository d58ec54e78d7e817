#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/hash_index.h"
#include "base/prefetch.h"

namespace connectors {

/// A map of bytes to bytes that is filled and emptied again and again, without an allocation for each entry.
class PendingRows {
 public:
  using Pair = std::pair<std::string_view, std::string_view>;

  /// Valid until the next change. One thread may call it while another calls sorted().
  [[nodiscard]] std::optional<std::string_view> find(std::string_view key);

  /// Gives `key` the value that `append` adds to a string.
  void put(std::string_view key, const auto& append) {
    const size_t start = bytes_.size();
    bytes_ += key;
    append(bytes_);
    base::prefetch_ahead_for_writing(bytes_.data() + start, bytes_.size() - start);
    entries_.push_back({start, key.size(), bytes_.size() - start - key.size()});
  }

  /// In the order of their keys.
  [[nodiscard]] std::vector<Pair> sorted() const;
  /// Values that have been replaced count too.
  [[nodiscard]] size_t bytes() const { return bytes_.size(); }
  void clear();

 private:
  struct Entry {
    size_t start = 0;
    size_t key_size = 0;
    size_t value_size = 0;
  };

  [[nodiscard]] Pair pair_of(const Entry& entry) const;

  std::string bytes_;
  std::vector<Entry> entries_;  ///< One for each put().
  /// It covers the first `indexed_` entries, and find() catches it up. Rows that nobody looks for are never hashed.
  base::HashIndex index_;
  size_t indexed_ = 0;
  std::vector<size_t> newest_;  ///< By a key's number in the index, its last entry.
};

}  // namespace connectors
