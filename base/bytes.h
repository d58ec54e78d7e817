#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

/// Bytes are held in std::string and viewed through std::string_view. Integers are big-endian on every wire and disk.
namespace base {

template <std::integral T>
T load_be(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return std::endian::native == std::endian::big ? value : std::byteswap(value);
}

template <std::integral T>
void store_be(char* to, T value) {
  value = std::endian::native == std::endian::big ? value : std::byteswap(value);
  std::memcpy(to, &value, sizeof value);
}

template <std::integral T>
void append_be(std::string& out, T value) {
  char bytes[sizeof value];
  store_be(bytes, value);
  out.append(bytes, sizeof bytes);
}

/// Reads untrusted bytes. A read past the end yields zero or an empty view and makes ok() false for good, so a
/// parser checks once at its end, and inside any loop whose count came from the input.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  template <std::integral T>
  T read() {
    const std::string_view bytes = take(sizeof(T));
    return bytes.size() == sizeof(T) ? load_be<T>(bytes.data()) : T{};
  }

  std::string_view take(size_t size) {
    if (size > rest_.size()) {
      invalidate();
      return {};
    }
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  /// Reads up to a zero byte, and skips it.
  std::string_view take_terminated() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }

  void invalidate() {
    ok_ = false;
    rest_ = {};
  }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace base
