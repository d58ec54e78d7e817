#include "broker/protocol/classic_consumer.h"

namespace broker {
namespace {

template <typename Message>
std::optional<Message> parse_versioned(const Blob& blob) {
  base::ByteReader in(blob.bytes);
  const auto version = in.read<int16_t>();
  if (!in.ok() || version < 0) return std::nullopt;
  Message message;
  Decoder decoder(in.rest(), version, false);
  decoder(message);
  return decoder.ok() ? std::optional(std::move(message)) : std::nullopt;
}

Blob encode_versioned(int16_t version, const auto& message) {
  Encoder encoder(version, false);
  encoder(version, message);
  return {std::move(encoder).finish().at(0).bytes.substr(sizeof(int32_t))};
}

}  // namespace

std::optional<ClassicSubscription> ClassicSubscription::parse(const Blob& metadata) {
  return parse_versioned<ClassicSubscription>(metadata);
}

Blob ClassicSubscription::encode() const { return encode_versioned(owned.empty() ? 0 : 1, *this); }

std::optional<ClassicAssignment> ClassicAssignment::parse(const Blob& assignment) {
  return parse_versioned<ClassicAssignment>(assignment);
}

// All versions have the same fields, and every client reads the first.
Blob ClassicAssignment::encode() const {
  Blob blob = encode_versioned(0, *this);
  // The last field is null, and not empty, when there is no data.
  if (user_data.bytes.empty()) base::store_be(&blob.bytes[blob.bytes.size() - sizeof(int32_t)], int32_t{-1});
  return blob;
}

}  // namespace broker
