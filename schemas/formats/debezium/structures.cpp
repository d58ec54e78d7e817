#include "schemas/formats/debezium/structures.h"

#include <algorithm>
#include <bit>
#include <span>

#include "base/text/encoding.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "schemas/formats/debezium/java_text.h"

namespace schemas::debezium {
namespace {

using Kind = Type::Kind;
using Numbers = std::vector<std::string_view>;

/// What Java's HashMap makes of a string key, which decides the order of an hstore's members.
uint32_t java_hash(std::string_view text) {
  uint32_t hash = 0;
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text.front());
    const size_t size = std::clamp<size_t>(std::countl_one(lead), 1, text.size());
    uint32_t point = size == 1 ? lead : lead & (0x7F >> size);
    for (const char rest : text.substr(1, size - 1)) point = point << 6 | (rest & 0x3F);
    if (point > 0xFFFF) hash = hash * 31 + (0xD800 | (point - 0x10000) >> 10);
    hash = hash * 31 + (point > 0xFFFF ? 0xDC00 | (point & 0x3FF) : point);
    text.remove_prefix(size);
  }
  return hash ^ hash >> 16;
}

Numbers numbers_in(std::string_view text) {
  constexpr std::string_view kPunctuation = "()[]<>{},:/";
  Numbers numbers;
  for (size_t at = text.find_first_not_of(kPunctuation); at < text.size();
       at = text.find_first_not_of(kPunctuation, at)) {
    at += numbers.emplace_back(text.substr(at, text.find_first_of(kPunctuation, at) - at)).size();
  }
  return numbers;
}

void append_little_endian(std::string& out, uint64_t value, size_t bytes) {
  for (size_t byte = 0; byte < bytes; ++byte) out += static_cast<char>(value >> 8 * byte);
}

/// Well-known binary. `counts` are the shape's code, and then how many rings and points it has.
void append_wkb(std::string& out, std::initializer_list<size_t> counts, std::span<const std::string_view> numbers) {
  std::string bytes = "\1";
  for (const size_t count : counts) append_little_endian(bytes, count, sizeof(uint32_t));
  for (const std::string_view number : numbers) {
    append_little_endian(bytes, std::bit_cast<uint64_t>(base::parse_number<double>(number).value_or(0)),
                         sizeof(double));
  }
  out += R"("wkb":)";
  append_quoted_base64(out, bytes);
  out += R"(,"srid":null)";
}

void append_members(std::string& out, std::string_view letters, const Numbers& numbers) {
  for (size_t index = 0; index < letters.size(); ++index) {
    out += fmt::format(R"({}"{}":)", index == 0 ? '{' : ',', letters[index]);
    append_float(out, numbers[index]);
  }
}

void append_point(std::string& out, const Numbers& numbers) {
  append_members(out, "xy", numbers);
  out += ',';
  append_wkb(out, {1}, std::span(numbers).first(2));
  out += '}';
}

}  // namespace

std::optional<std::string> take_element(std::string_view& text, std::string_view ends) {
  if (!text.starts_with('"')) {
    const std::string_view bare = text.substr(0, text.find_first_of(ends));
    text.remove_prefix(bare.size());
    return bare == "NULL" ? std::nullopt : std::optional(std::string(bare));
  }
  std::string element;
  size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    element += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return element;
}

void append_hstore(std::string& out, Format::Hstores mode, std::string_view text) {
  std::vector<std::pair<std::string, std::optional<std::string>>> pairs;
  while (text.starts_with('"')) {
    std::string key = take_element(text, "").value_or("");
    if (text.starts_with("=>")) text.remove_prefix(2);
    pairs.emplace_back(std::move(key), take_element(text, ","));
    if (text.starts_with(", ")) text.remove_prefix(2);
  }
  size_t buckets = 16;
  while (pairs.size() > buckets / 4 * 3) buckets *= 2;
  std::vector<std::pair<size_t, size_t>> order(pairs.size());
  for (size_t index = 0; index < pairs.size(); ++index) order[index] = {java_hash(pairs[index].first) % buckets, index};
  std::ranges::sort(order);

  const auto append = [mode](std::string& to, std::string_view part) {
    mode == Format::Hstores::kMap ? append_string(to, part) : base::append_json_string(to, part);
  };
  std::string json = "{";
  for (const auto& [bucket, index] : order) {
    if (json.size() > 1) json += ',';
    append(json, pairs[index].first);
    json += ':';
    pairs[index].second ? append(json, *pairs[index].second) : void(json += "null");
  }
  json += '}';
  mode == Format::Hstores::kMap ? void(out += json) : append_string(out, json);
}

void append_shape(std::string& out, Kind kind, std::string_view text) {
  Numbers numbers = numbers_in(text);
  const size_t least = kind == Kind::kBox ? 4 : kind == Kind::kLine || kind == Kind::kCircle ? 3 : 2;
  if (numbers.size() < least) numbers.resize(least, "0");
  if (kind == Kind::kPoint) return append_point(out, numbers);
  if (kind == Kind::kLine) {
    append_members(out, "abc", numbers);
  } else if (kind == Kind::kCircle) {
    out += R"({"center":)";
    append_point(out, numbers);
    out += R"(,"radius":)";
    append_float(out, numbers[2]);
  } else if (kind == Kind::kSegment || kind == Kind::kPath) {
    out += '{';
    append_wkb(out, {2, numbers.size() / 2}, numbers);
    out += kind == Kind::kSegment
               ? R"(,"extensions":{"type":"lseg"})"
               : fmt::format(R"(,"extensions":{{"type":"path","closed":"{}"}})", text.starts_with('('));
  } else {
    if (kind == Kind::kBox) {
      numbers = {numbers[0], numbers[1], numbers[0], numbers[3], numbers[2], numbers[3], numbers[2], numbers[1]};
    }
    // A ring ends where it starts.
    const Numbers first = {numbers[0], numbers[1]};
    if (kind == Kind::kBox || !std::ranges::equal(first, std::span(numbers).last(2))) {
      numbers.insert(numbers.end(), first.begin(), first.end());
    }
    out += '{';
    append_wkb(out, {3, 1, numbers.size() / 2}, numbers);
    out += fmt::format(R"(,"extensions":{{"type":"{}"}})", kind == Kind::kBox ? "box" : "polygon");
  }
  out += '}';
}

void append_geometry(std::string& out, std::string_view text) {
  // PostGIS prints extended well-known binary: the byte order, a type with flags, and then any reference system.
  constexpr uint32_t kHasSrid = 0x20000000;
  std::string bytes;
  if (!base::append_from_hex(bytes, text) || bytes.size() < 9) return void(out += "null");
  const auto word = [&](size_t at) {
    uint32_t value = 0;
    for (size_t byte = 0; byte < 4; ++byte)
      value = value << 8 | static_cast<uint8_t>(bytes[at + (bytes[0] == 0 ? byte : 3 - byte)]);
    return value;
  };
  out += R"({"wkb":)";
  append_quoted_base64(out, bytes);
  out += fmt::format(R"(,"srid":{},"extensions":null}})", (word(1) & kHasSrid) != 0 ? std::to_string(word(5)) : "null");
}

void append_vector(std::string& out, Kind kind, std::string_view text) {
  const Numbers numbers = numbers_in(text);
  const bool sparse = kind == Kind::kSparseVector && !numbers.empty();
  out += sparse ? fmt::format(R"({{"dimensions":{},"vector":[)", numbers.back()) : "[";
  for (size_t index = sparse ? 1 : 0; index < numbers.size(); index += sparse ? 2 : 1) {
    if (out.back() != '[') out += ',';
    if (sparse) out += fmt::format("[{},", numbers[index - 1]);
    append_float(out, numbers[index]);
    if (sparse) out += ']';
  }
  out += sparse ? "]}" : "]";
}

}  // namespace schemas::debezium
