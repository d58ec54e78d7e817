#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace base {

/// A hash table for hot paths, with open addressing and so without an allocation for each entry. It numbers keys from
/// zero, in the order in which they first come. The caller keeps the keys and their values under those numbers, and
/// passes `key_at`, which gives the key of a number.
class HashIndex {
 public:
  [[nodiscard]] std::optional<size_t> find(std::string_view key, const auto& key_at) const {
    if (size_ == 0) return std::nullopt;
    const Slot& slot = slots_[probe(hash_of(key), [&](size_t number) { return key_at(number) == key; })];
    return slot.is_free() ? std::nullopt : std::optional<size_t>(slot.number);
  }

  /// The key's number, and whether the key is new.
  std::pair<size_t, bool> insert(std::string_view key, const auto& key_at) {
    if (2 * size_ >= slots_.size()) grow();
    const uint32_t hash = hash_of(key);
    Slot& slot = slots_[probe(hash, [&](size_t number) { return key_at(number) == key; })];
    const bool is_new = slot.is_free();
    if (is_new) slot = {hash, static_cast<uint32_t>(size_++)};
    return {slot.number, is_new};
  }

  /// Keeps the capacity, unless clearing the slots would cost more than growing again.
  void clear() {
    constexpr size_t kMostSlotsForEachKey = 64;
    slots_.assign(slots_.size() > kMostSlotsForEachKey * size_ ? 0 : slots_.size(), Slot());
    size_ = 0;
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = UINT32_MAX;

    [[nodiscard]] bool is_free() const { return number == UINT32_MAX; }
  };

  static uint32_t hash_of(std::string_view key) { return static_cast<uint32_t>(std::hash<std::string_view>()(key)); }

  /// The place of the slot that matches, or of the free one where the search ends.
  [[nodiscard]] size_t probe(uint32_t hash, const auto& matches) const {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (!slots_[at].is_free() && (slots_[at].hash != hash || !matches(slots_[at].number))) at = (at + 1) & mask;
    return at;
  }

  void grow() {
    constexpr size_t kFewestSlots = 16;
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::max(kFewestSlots, 4 * slots_.size())));
    for (const Slot& slot : old) {
      if (!slot.is_free()) slots_[probe(slot.hash, [](size_t) { return false; })] = slot;
    }
  }

  std::vector<Slot> slots_;  ///< A power of two of them, at most half in use.
  size_t size_ = 0;
};

}  // namespace base
