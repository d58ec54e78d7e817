#include "base/text/json.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/byte_writer.h"
#include "base/text/scan.h"
#include "base/text/text.h"

namespace base {
namespace {

void append_escape(ByteWriter& out, char letter) {
  constexpr std::string_view kShort = "\"\\\n\r\t";
  if (const size_t at = kShort.find(letter); at != std::string_view::npos) {
    out += '\\';
    out += "\"\\nrt"[at];
    return;
  }
  out += letter < 0x10 ? "\\u000" : "\\u001";
  out += "0123456789abcdef"[letter & 0xF];
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  ByteWriter writer(out);
  append_json_string(writer, text);
}

void append_json_string(ByteWriter& out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    const size_t plain = plain_prefix(text, 0x20, '"');
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    append_escape(out, text[plain]);
    text.remove_prefix(plain + 1);
  }
  out += '"';
}

Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json::Json(double value) {
  if (std::isfinite(value)) *this = number(fmt::format("{}", value));
}

Json Json::array(std::vector<Json> items) {
  Json json;
  json.type_ = Type::kArray;
  json.items_ = std::move(items);
  return json;
}

Json Json::object(std::initializer_list<Member> members) {
  Json json;
  json.type_ = Type::kObject;
  json.keys_.reserve(members.size());
  json.items_.reserve(members.size());
  for (const auto& [key, value] : members) json.set(key, value);
  return json;
}

Json Json::object(std::vector<std::string> keys, std::vector<Json> values) {
  Json json = object();
  std::vector<std::string_view> sorted(keys.begin(), keys.end());
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) == sorted.end()) {
    json.keys_ = std::move(keys);
    json.items_ = std::move(values);
    return json;
  }
  std::map<std::string_view, size_t> places;
  for (size_t at = 0; at < keys.size(); ++at) {
    const auto [place, is_new] = places.emplace(keys[at], json.keys_.size());
    if (is_new) json.add(keys[at], {});
    json.items_[place->second] = std::move(values[at]);
  }
  return json;
}

Json Json::number(std::string_view digits) {
  Json json(digits);
  json.type_ = Type::kNumber;
  return json;
}

Json Json::unparsed(std::string text) {
  Json json(std::move(text));
  json.type_ = Type::kUnparsed;
  return json;
}

void Json::set(std::string key, Json value) {
  if (const auto found = std::ranges::find(keys_, key); found != keys_.end()) {
    items_[found - keys_.begin()] = std::move(value);
    return;
  }
  add(std::move(key), std::move(value));
}

void Json::add(std::string key, Json value) {
  keys_.push_back(std::move(key));
  items_.push_back(std::move(value));
}

int64_t Json::integer() const { return parse_number<int64_t>(text_).value_or(0); }

uint64_t Json::unsigned_integer() const { return parse_number<uint64_t>(text_).value_or(0); }

std::vector<std::string> Json::texts() const {
  std::vector<std::string> all(items_.size());
  std::ranges::transform(items_, all.begin(), &Json::text);
  return all;
}

bool Json::has(std::string_view key) const { return std::ranges::find(keys_, key) != keys_.end(); }

const Json& Json::operator[](std::string_view key) const {
  static const Json kNull;
  const auto found = std::ranges::find(keys_, key);
  return found == keys_.end() ? kNull : items_[found - keys_.begin()];
}

std::string Json::dump() const {
  std::string out;
  {
    ByteWriter writer(out);
    dump_to(writer);
  }
  return out;
}

void Json::dump_to(ByteWriter& out) const {
  if (type_ == Type::kString) return append_json_string(out, text_);
  if (type_ != Type::kArray && type_ != Type::kObject) {
    out += type_ == Type::kNull ? "null" : std::string_view(text_);
    return;
  }
  out += type_ == Type::kArray ? '[' : '{';
  for (size_t i = 0; i < items_.size(); ++i) {
    if (i > 0) out += ',';
    if (type_ == Type::kObject) {
      append_json_string(out, keys_[i]);
      out += ':';
    }
    items_[i].dump_to(out);
  }
  out += type_ == Type::kArray ? ']' : '}';
}

}  // namespace base
