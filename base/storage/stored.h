#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/crypto/crc32c.h"
#include "base/ids.h"
#include "base/result.h"

/// The encoding of our own durable structures: a version byte, the fields, and a CRC-32C of both. A structure lists
/// its fields once, for both directions: `void fields(auto& io) { io(name, size); }`
namespace base {

class StoredWriter {
 public:
  explicit StoredWriter(std::string& out) : out_(out) {}

  void operator()(const auto&... values) { (put(values), ...); }

 private:
  void put_size(size_t size) { append_be(out_, static_cast<uint32_t>(size)); }

  template <typename T>
  void put(const T& value) {
    if constexpr (std::same_as<T, bool> || std::is_enum_v<T>) {
      append_be(out_, static_cast<uint8_t>(value));
    } else if constexpr (std::integral<T>) {
      append_be(out_, value);
    } else {
      const_cast<T&>(value).fields(*this);  // The one field list is not const, but writing only reads it.
    }
  }

  void put(const std::string& text) {
    put_size(text.size());
    out_ += text;
  }

  template <typename Tag, typename Number>
  void put(const Id<Tag, Number>& id) {
    put(id.value);
  }

  template <typename T>
  void put(const std::optional<T>& value) {
    put(uint8_t{value.has_value()});
    if (value) put(*value);
  }

  template <typename T>
  void put(const std::vector<T>& items) {
    put_size(items.size());
    for (const T& item : items) put(item);
  }

  template <typename Key, typename Value, typename Order>
  void put(const std::map<Key, Value, Order>& items) {
    put_size(items.size());
    for (const auto& [key, value] : items) (*this)(key, value);
  }

  template <typename... Kinds>
  void put(const std::variant<Kinds...>& value) {
    put(static_cast<uint8_t>(value.index()));
    std::visit(*this, value);
  }

  std::string& out_;
};

class StoredReader {
 public:
  explicit StoredReader(std::string_view bytes) : in_(bytes) {}

  void operator()(auto&... values) { (get(values), ...); }

  [[nodiscard]] bool read_all() const { return in_.ok() && in_.rest().empty(); }

 private:
  template <typename T>
  void get(T& value) {
    if constexpr (std::same_as<T, bool> || std::is_enum_v<T>) {
      value = static_cast<T>(in_.read<uint8_t>());
    } else if constexpr (std::integral<T>) {
      value = in_.read<T>();
    } else {
      value.fields(*this);
    }
  }

  void get(std::string& text) { text = in_.take(in_.read<uint32_t>()); }

  template <typename Tag, typename Number>
  void get(Id<Tag, Number>& id) {
    get(id.value);
  }

  template <typename T>
  void get(std::optional<T>& value) {
    if (in_.read<uint8_t>() != 0) get(value.emplace());
  }

  template <typename T>
  void get(std::vector<T>& items) {
    for (auto left = in_.read<uint32_t>(); left > 0 && in_.ok(); --left) get(items.emplace_back());
  }

  template <typename Key, typename Value, typename Order>
  void get(std::map<Key, Value, Order>& items) {
    for (auto left = in_.read<uint32_t>(); left > 0 && in_.ok(); --left) {
      Key key{};
      get(key);
      get(items[key]);
    }
  }

  template <typename... Kinds>
  void get(std::variant<Kinds...>& value) {
    const auto wanted = in_.read<uint8_t>();
    uint8_t index = 0;
    if (!((index++ == wanted && (get(value.template emplace<Kinds>()), true)) || ...)) in_.invalidate();
  }

  ByteReader in_;
};

/// The fields of `bytes`, once its CRC and version have been checked. `what` names it in errors.
Result<std::string_view> stored_fields(std::string_view bytes, uint8_t version, std::string_view what);

template <typename T>
std::string encode_stored(uint8_t version, const T& value) {
  std::string bytes(1, static_cast<char>(version));
  StoredWriter{bytes}(value);
  append_be(bytes, crc32c(bytes));
  return bytes;
}

template <typename T>
Result<T> decode_stored(uint8_t version, std::string_view bytes, std::string_view what) {
  WT_ASSIGN(const std::string_view fields, stored_fields(bytes, version, what));
  T value{};
  StoredReader reader(fields);
  reader(value);
  if (!reader.read_all()) return fail("{} is damaged: its fields do not add up to its size", what);
  return value;
}

}  // namespace base
