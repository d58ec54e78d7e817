#include "base/storage/read_ahead.h"

#include <algorithm>

namespace base {
namespace {

constexpr size_t kLongestRun = 4096;
constexpr size_t kMostEntriesAhead = 1024;
constexpr size_t kMostBytesAhead = 256 << 10;
/// Reading ahead has paid if one entry in this many was asked for.
constexpr size_t kEntriesPerLookup = 8;

}  // namespace

std::string_view ReadAhead::key_of(const Entry& entry) const { return {bytes_.data() + entry.start, entry.key_size}; }

std::optional<std::string_view> ReadAhead::find(std::string_view key) {
  auto entry = entries_.begin() + static_cast<ptrdiff_t>(next_);
  if (entry == entries_.end() || key_of(*entry) != key)
    entry = std::ranges::lower_bound(entries_, key, {}, [this](const Entry& each) { return key_of(each); });
  if (entry == entries_.end() || key_of(*entry) != key) return std::nullopt;
  next_ = entry - entries_.begin() + 1;
  ++found_;
  return std::string_view(bytes_.data() + entry->start + entry->key_size, entry->value_size);
}

bool ReadAhead::wants_entries_from(std::string_view key) {
  run_ = key > last_missed_ ? run_ + 1 : 0;
  last_missed_ = key;
  if (!entries_.empty()) {
    if (key < key_of(entries_.back())) return false;
    const bool has_paid = found_ * kEntriesPerLookup >= entries_.size();
    most_entries_ = has_paid ? std::min(2 * most_entries_, kMostEntriesAhead) : kFewestEntries;
    wanted_run_ = has_paid ? kShortestRun : std::min(2 * wanted_run_, kLongestRun);
    if (!has_paid) run_ = 0;
    clear();
  }
  return run_ >= wanted_run_;
}

bool ReadAhead::add(std::string_view key, std::string_view value) {
  if (entries_.size() == most_entries_ || bytes_.size() + key.size() + value.size() > kMostBytesAhead) return false;
  entries_.push_back({bytes_.size(), key.size(), value.size()});
  bytes_.append(key).append(value);
  return true;
}

void ReadAhead::clear() {
  bytes_.clear();
  entries_.clear();
  next_ = found_ = 0;
}

}  // namespace base
