#pragma once

#include <charconv>
#include <concepts>
#include <span>
#include <string>
#include <string_view>

namespace base {

/// Appends many short pieces to a string, for hot paths. It is faster than the string's own operators, since it sets
/// the string's length only once, when it is destroyed. Nothing else may use the string until then.
class ByteWriter {
 public:
  explicit ByteWriter(std::string& out) : out_(out) { open(out.size()); }
  ~ByteWriter() { set_size(size()); }
  ByteWriter(const ByteWriter&) = delete;
  ByteWriter& operator=(const ByteWriter&) = delete;

  void operator+=(char byte) { take(1)[0] = byte; }
  void operator+=(std::string_view bytes) { bytes.copy(take(bytes.size()).data(), bytes.size()); }

  void append_number(std::integral auto value) {
    constexpr size_t kMostDigits = 20;
    char* const digits = take(kMostDigits).data();
    at_ = std::to_chars(digits, digits + kMostDigits, value).ptr;
  }

  /// Adds that many bytes, for the caller to fill before the next call.
  std::span<char> take(size_t count) {
    if (count > static_cast<size_t>(end_ - at_)) [[unlikely]]
      grow(count);
    at_ += count;
    return {at_ - count, count};
  }

  [[nodiscard]] size_t size() const { return at_ - out_.data(); }
  [[nodiscard]] char& back() const { return at_[-1]; }

 private:
  void set_size(size_t size) {
    out_.resize_and_overwrite(size, [size](char*, size_t) { return size; });
  }

  void open(size_t filled) {
    set_size(out_.capacity());
    at_ = out_.data() + filled;
    end_ = out_.data() + out_.size();
  }

  [[gnu::noinline]] void grow(size_t count) {
    const size_t filled = size();
    set_size(filled);
    out_.reserve(filled + count);
    open(filled);
  }

  std::string& out_;
  char* at_ = nullptr;
  char* end_ = nullptr;
};

}  // namespace base
