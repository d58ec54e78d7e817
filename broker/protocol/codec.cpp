#include "broker/protocol/codec.h"

#include <algorithm>

#include "broker/protocol/varint.h"

namespace broker {

template <typename Width>
std::optional<size_t> Decoder::read_length() {
  const int64_t length = flexible_ ? static_cast<int64_t>(read_unsigned_varint(in_) - 1) : in_.read<Width>();
  if (length < -1 || length > std::numeric_limits<Width>::max() || length > std::ssize(in_.rest())) in_.invalidate();
  return length < 0 || !in_.ok() ? std::nullopt : std::optional<size_t>(length);
}

std::optional<size_t> Decoder::read_count() {
  const std::optional<size_t> count = read_length<int32_t>();
  elements_ += count.value_or(0);
  check_limits();
  return count;
}

std::optional<size_t> Decoder::read_string_length() {
  const std::optional<size_t> length = read_length<int16_t>();
  longest_string_ = std::max(longest_string_, length.value_or(0));
  check_limits();
  return length;
}

void Decoder::check_limits() {
  if (is_limited_ && (elements_ > kMaxElements || elements_ * longest_string_ > kMaxSpreadBytes)) in_.invalidate();
}

void Decoder::skip_tagged_fields() {
  if (!flexible_) return;
  for (uint64_t left = read_unsigned_varint(in_); left > 0 && in_.ok(); --left) {
    read_unsigned_varint(in_);
    in_.take(read_unsigned_varint(in_));
  }
}

void Decoder::field(std::string& text) {
  // Clients send null for some strings that they have no value for, although the protocol asks for an empty one.
  text = in_.take(read_string_length().value_or(0));
}

void Decoder::field(std::optional<std::string>& text) {
  text.reset();
  if (const auto length = read_string_length()) text = in_.take(*length);
}

void Decoder::field(Blob& blob) { blob.bytes = in_.take(read_length<int32_t>().value_or(0)); }

void Decoder::field(Records& records) { records.bytes = in_.take(read_length<int32_t>().value_or(0)); }

Encoder::Encoder(int16_t version, bool flexible) : FieldSelector(version, flexible), frame_(1) {
  out().resize(sizeof(int32_t));
}

void Encoder::end_tagged_fields() {
  if (flexible_) out() += '\0';
}

void Encoder::classic_string(std::string_view text) {
  base::append_be(out(), static_cast<int16_t>(text.size()));
  out() += text;
}

Frame Encoder::finish() && {
  uint64_t size = 0;
  for (const Chunk& chunk : frame_) size += chunk.bytes.size() + chunk.range.size;
  base::store_be(frame_.front().bytes.data(), static_cast<int32_t>(size - sizeof(int32_t)));
  if (out().empty()) frame_.pop_back();
  return std::move(frame_);
}

void Encoder::write_length(int64_t length) {
  flexible_ ? append_unsigned_varint(out(), length + 1) : base::append_be(out(), static_cast<int32_t>(length));
}

void Encoder::write_string_length(int64_t length) {
  flexible_ ? write_length(length) : base::append_be(out(), static_cast<int16_t>(length));
}

void Encoder::write_tagged(char tag, std::string_view bytes) {
  out() += tag;
  append_unsigned_varint(out(), bytes.size());
  out() += bytes;
}

void Encoder::field(const std::string& text) {
  const std::string_view fitting = std::string_view(text).substr(0, INT16_MAX);
  write_string_length(std::ssize(fitting));
  out() += fitting;
}

void Encoder::field(const std::optional<std::string>& text) { text ? field(*text) : write_string_length(-1); }

void Encoder::field(const Blob& blob) {
  write_length(std::ssize(blob.bytes));
  out() += blob.bytes;
}

void Encoder::field(const Records& records) {
  write_length(static_cast<int64_t>(records.bytes.size() + records.range.size));
  out() += records.bytes;
  if (records.range.size == 0) return;
  frame_.back().range = records.range;
  frame_.emplace_back();
}

}  // namespace broker
