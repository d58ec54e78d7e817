#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace broker {

/// Memory that is not zeroed, and that can grow without a copy once it is large.
struct Block {
  std::unique_ptr<char, void (*)(void*)> bytes{nullptr, std::free};
  size_t capacity = 0;
};

/// A small pool of blocks that connections share, so that an idle connection holds none and a busy one allocates none.
using SpareBlocks = std::vector<Block>;

/// Splits a connection's bytes into requests. It grows with the bytes that arrive, never with a size that is claimed.
class RequestBuffer {
 public:
  static constexpr size_t kMaxProduceBytes = (size_t{1} << 30) + (1 << 20);
  static constexpr size_t kMaxOtherBytes = 16 << 20;
  static constexpr size_t kMaxBytesBeforeLogin = 16 << 10;
  /// What a connection may hold without a lease on RequestMemory.
  static constexpr size_t kUnleasedBytes = 32 << 10;

  explicit RequestBuffer(SpareBlocks& spares) : spares_(spares) {}

  /// The first request without its size, once it is whole. An error if that size is out of bounds.
  [[nodiscard]] base::Result<std::optional<std::string_view>> first(bool is_admitted) const;
  void drop_first();
  [[nodiscard]] bool empty() const { return begin_ == end_; }

  /// Whether the first request can go no further without a lease, and the size of that lease.
  [[nodiscard]] bool needs_lease() const { return end_ - begin_ >= kUnleasedBytes; }
  [[nodiscard]] size_t lease_bytes() const;
  /// Whether the first request, which needs a lease, says that it is from Waltide.
  [[nodiscard]] bool is_own() const;

  /// Room to read into while first() has nothing. Empty if there is no memory.
  std::span<char> room(bool has_lease);
  /// Shrinks a block from the pool to the size that room() needs.
  void shrink(bool has_lease);
  void filled(size_t bytes) { end_ += bytes; }
  void release_if_empty();

 private:
  [[nodiscard]] std::string_view unread() const { return {block_.bytes.get() + begin_, end_ - begin_}; }
  /// The first request's size, including its size field. Zero until that field has arrived.
  [[nodiscard]] size_t first_bytes() const;
  void move_to_front();
  bool resize(size_t capacity);

  SpareBlocks& spares_;
  Block block_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

/// Whether a request, which has at least its API key, is a Produce.
bool is_produce(std::string_view request);
bool is_api_versions(std::string_view request);

}  // namespace broker
