#include "app/api/topics/record_json.h"

#include <algorithm>
#include <span>

#include "base/text/encoding.h"

namespace app {
namespace {

using base::Json;
using stream::ConsumerRecord;

constexpr size_t kMaxValueBytes = 256 << 10;
/// Of a key, and of a header's name or value.
constexpr size_t kMaxLabelBytes = 4 << 10;
constexpr size_t kMaxHeaders = 64;
constexpr size_t kLongestCharacter = 4;

bool is_utf8(std::string_view bytes) { return Json::parse(Json(bytes).dump()).has_value(); }

Json bytes_json(const ConsumerRecord::Bytes& bytes, size_t most) {
  if (!bytes) return {};
  size_t kept = std::min(bytes->size(), most);
  while (kept < bytes->size() && most - kept < kLongestCharacter && ((*bytes)[kept] & 0xC0) == 0x80) --kept;
  const std::string_view shown = bytes->substr(0, kept);
  Json json = Json::object({{"bytes", bytes->size()}, {"cut", kept < bytes->size()}});
  if (is_utf8(shown)) {
    json.set("text", shown);
  } else {
    std::string encoded;
    base::append_base64(encoded, shown);
    json.set("base64", std::move(encoded));
  }
  return json;
}

}  // namespace

Json record_json(const ConsumerRecord& record) {
  const std::vector<broker::RecordHeader> all = record.headers();
  Json headers = Json::array();
  for (const auto& [name, value] : std::span(all).first(std::min(all.size(), kMaxHeaders))) {
    headers.push(
        Json::object({{"name", bytes_json(name, kMaxLabelBytes)}, {"value", bytes_json(value, kMaxLabelBytes)}}));
  }
  Json json = Json::object({{"partition", record.partition},
                            {"offset", record.offset},
                            {"timestamp_ms", record.timestamp_ms < 0 ? Json() : Json(record.timestamp_ms)},
                            {"header_count", all.size()}});
  json.set("key", bytes_json(record.key, kMaxLabelBytes));
  json.set("value", bytes_json(record.value, kMaxValueBytes));
  json.set("headers", std::move(headers));
  return json;
}

size_t shown_bytes(const ConsumerRecord& record) {
  size_t labels = record.key.value_or("").size();
  for (const auto& [name, value] : record.headers()) labels += name.size() + value.value_or("").size();
  return std::min(record.value.value_or("").size(), kMaxValueBytes) + std::min(labels, kMaxHeaders * kMaxLabelBytes);
}

}  // namespace app
