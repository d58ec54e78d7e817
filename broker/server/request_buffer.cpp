#include "broker/server/request_buffer.h"

#include <algorithm>
#include <cstring>

#include "base/bytes.h"
#include "broker/protocol/cluster_messages.h"

namespace broker {
namespace {

constexpr size_t kSizeBytes = sizeof(int32_t);
constexpr size_t kMinRequestBytes = 10;
/// How far a read goes past the first request, which bounds what has to be moved to the front afterwards.
constexpr size_t kLookAheadBytes = RequestBuffer::kUnleasedBytes;
constexpr size_t kMaxSpareBlocks = 4;
constexpr size_t kMaxSpareBlockBytes = 4 << 20;

}  // namespace

bool is_produce(std::string_view request) { return base::ByteReader(request).read<int16_t>() == 0; }

bool is_api_versions(std::string_view request) {
  return base::ByteReader(request).read<int16_t>() == ApiVersionsRequest::kApi.key;
}

size_t RequestBuffer::first_bytes() const {
  return unread().size() < kSizeBytes ? 0 : kSizeBytes + base::ByteReader(unread()).read<uint32_t>();
}

base::Result<std::optional<std::string_view>> RequestBuffer::first(bool is_admitted) const {
  if (first_bytes() == 0) return std::nullopt;
  const size_t size = first_bytes() - kSizeBytes;
  const std::string_view request = unread().substr(kSizeBytes, size);
  const bool may_produce = request.size() < sizeof(int16_t) || is_produce(request);
  const size_t limit = !is_admitted ? kMaxBytesBeforeLogin : may_produce ? kMaxProduceBytes : kMaxOtherBytes;
  if (size < kMinRequestBytes || size > limit) {
    return base::fail("a request claims {} bytes, and must have {} to {}", size, kMinRequestBytes, limit)
        .fix("check that the client speaks Kafka's protocol, and uses TLS and SASL only where the node does");
  }
  if (request.size() < size) return std::nullopt;
  return request;
}

void RequestBuffer::drop_first() {
  begin_ += first_bytes();
  if (block_.capacity > kMaxSpareBlockBytes) release_if_empty();
}

size_t RequestBuffer::lease_bytes() const {
  // Nothing is read past a large request, so that its block is empty afterwards and can be freed.
  return first_bytes() + (first_bytes() + kLookAheadBytes > kMaxSpareBlockBytes ? 0 : kLookAheadBytes);
}

bool RequestBuffer::is_own() const {
  using namespace std::string_view_literals;
  constexpr size_t kClientIdAt = kSizeBytes + 8;
  return unread().substr(kClientIdAt).starts_with("\0\7waltide"sv);
}

void RequestBuffer::move_to_front() {
  if (begin_ == 0) return;
  std::memmove(block_.bytes.get(), unread().data(), unread().size());
  end_ -= std::exchange(begin_, 0);
}

bool RequestBuffer::resize(size_t capacity) {
  char* const old = block_.bytes.release();
  char* const resized = static_cast<char*>(std::realloc(old, capacity));
  block_.bytes.reset(resized != nullptr ? resized : old);
  if (resized != nullptr) block_.capacity = capacity;
  return resized != nullptr;
}

std::span<char> RequestBuffer::room(bool has_lease) {
  if (!block_.bytes && !spares_.empty()) {
    block_ = std::move(spares_.back());
    spares_.pop_back();
  }
  move_to_front();
  const size_t wanted = has_lease ? lease_bytes() : kUnleasedBytes;
  if (end_ == block_.capacity && !resize(std::min(wanted, std::max(2 * end_, kLookAheadBytes)))) return {};
  return {block_.bytes.get() + end_, std::min(wanted, block_.capacity) - end_};
}

void RequestBuffer::shrink(bool has_lease) {
  const size_t wanted = std::max(has_lease ? lease_bytes() : kUnleasedBytes, end_ - begin_);
  if (block_.capacity <= wanted) return;
  move_to_front();
  resize(wanted);
}

void RequestBuffer::release_if_empty() {
  if (begin_ < end_ || !block_.bytes) return;
  Block block = std::exchange(block_, {});
  if (block.capacity <= kMaxSpareBlockBytes && spares_.size() < kMaxSpareBlocks) spares_.push_back(std::move(block));
  begin_ = 0;
  end_ = 0;
}

}  // namespace broker
