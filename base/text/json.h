#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace base {

class ByteWriter;

/// Appends `text`, which must be UTF-8, as a JSON string with its quotes.
void append_json_string(std::string& out, std::string_view text);
void append_json_string(ByteWriter& out, std::string_view text);

/// A JSON document as a tree, for everything but the path that each event takes. Numbers keep their digits, and
/// objects keep their order. Asking for what is not there gives null, zero or nothing.
class Json {
 public:
  enum class Type { kNull, kBool, kNumber, kString, kArray, kObject, kUnparsed };
  using Member = std::pair<std::string, Json>;

  Json() = default;
  Json(bool value) : type_(Type::kBool), text_(value ? "true" : "false") {}
  Json(std::integral auto value) : type_(Type::kNumber), text_(std::to_string(value)) {}
  Json(double value);
  Json(std::string value) : type_(Type::kString), text_(std::move(value)) {}
  Json(std::string_view value) : Json(std::string(value)) {}
  Json(const char* value) : Json(std::string(value)) {}

  // Inlined, these would be much of the code of every file that builds JSON.
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json array(std::vector<Json> items = {});
  static Json object(std::initializer_list<Member> members = {});
  /// `digits` must be a JSON number.
  static Json number(std::string_view digits);
  /// Of members with the same key, the first gives the place and the last the value.
  static Json object(std::vector<std::string> keys, std::vector<Json> values);
  /// `text` must be JSON. It takes a tenth of the memory of its tree.
  static Json unparsed(std::string text);
  /// Objects under `unparsed_key` stay unparsed(), unless that is empty.
  static Result<Json> parse(std::string_view text, std::string_view unparsed_key = {});

  template <typename Range>
  static Json array_of(const Range& range) {
    return array(std::vector<Json>(range.begin(), range.end()));
  }

  void push(Json item) { items_.push_back(std::move(item)); }
  /// It looks at each member, so a large object is built with add().
  void set(std::string key, Json value);
  /// set() for a key that the object does not have.
  void add(std::string key, Json value);

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] bool is_null() const { return type_ == Type::kNull; }
  [[nodiscard]] bool boolean() const { return type_ == Type::kBool && text_ == "true"; }
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] uint64_t unsigned_integer() const;
  /// A string's content, or the spelling of a number, a boolean or an unparsed value.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// An array's items, or an object's values in the order of keys().
  [[nodiscard]] const std::vector<Json>& items() const { return items_; }
  [[nodiscard]] const std::vector<std::string>& keys() const { return keys_; }
  /// The text() of each item.
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] bool has(std::string_view key) const;
  const Json& operator[](std::string_view key) const;

  [[nodiscard]] std::string dump() const;
  bool operator==(const Json&) const = default;

 private:
  void dump_to(ByteWriter& out) const;

  Type type_ = Type::kNull;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Json> items_;
};

}  // namespace base
