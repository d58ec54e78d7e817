#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/prefetch.h"

namespace base {

/// Holds many small copies at stable addresses, and drops them all at once. Its blocks are kept for reuse.
class Arena {
 public:
  template <typename T>
    requires std::is_trivially_destructible_v<T>
  std::span<T> copy(std::span<const T> items) {
    T* to = reinterpret_cast<T*>(allocate(items.size_bytes()));
    std::uninitialized_copy_n(items.data(), items.size(), to);
    return {to, items.size()};
  }

  /// That many items with their default values.
  template <typename T>
    requires std::is_trivially_destructible_v<T>
  std::span<T> make(size_t count) {
    T* to = reinterpret_cast<T*>(allocate(count * sizeof(T)));
    std::uninitialized_value_construct_n(to, count);
    return {to, count};
  }

  std::span<char> make_uninitialised(size_t size) { return {allocate(size), size}; }

  std::string_view copy(std::string_view text) { return {copy(std::span<const char>(text)).data(), text.size()}; }

  void clear() {
    large_.clear();
    blocks_in_use_ = 0;
    free_ = {};
    bytes_ = 0;
  }

  /// The size of all that was copied since the last clear().
  [[nodiscard]] size_t bytes() const { return bytes_; }

 private:
  static constexpr size_t kBlockBytes = 256 << 10;
  static constexpr size_t kAlignment = 8;

  char* allocate(size_t size) {
    size = (size + kAlignment - 1) / kAlignment * kAlignment;
    bytes_ += size;
    if (size >= free_.size()) [[unlikely]]
      return allocate_in_new_block(size);
    char* start = free_.data();
    free_ = free_.subspan(size);
    prefetch_ahead_for_writing(start, size);
    return start;
  }

  [[gnu::noinline]] char* allocate_in_new_block(size_t size) {
    if (size > kBlockBytes / 4) return large_.emplace_back(std::make_unique_for_overwrite<char[]>(size)).get();
    if (blocks_in_use_ == blocks_.size()) blocks_.push_back(std::make_unique_for_overwrite<char[]>(kBlockBytes));
    char* start = blocks_[blocks_in_use_++].get();
    free_ = {start + size, kBlockBytes - size};
    return start;
  }

  std::vector<std::unique_ptr<char[]>> blocks_;
  std::vector<std::unique_ptr<char[]>> large_;
  size_t blocks_in_use_ = 0;
  std::span<char> free_;
  size_t bytes_ = 0;
};

}  // namespace base
