#include "app/api/topics/record_json.h"

#include <algorithm>
#include <optional>
#include <span>

#include "base/text/encoding.h"
#include "base/text/utf8.h"
#include "rules/change.h"

namespace app {
namespace {

using base::Json;
using stream::ConsumerRecord;

constexpr size_t kMaxValueBytes = 256 << 10;
/// Of a key, of a header's name or value, and of a column's value.
constexpr size_t kMaxLabelBytes = 4 << 10;
constexpr size_t kMaxHeaders = 64;
constexpr size_t kLongestCharacter = 4;

size_t at_most(size_t listed, Extent extent) { return extent == Extent::kWhole ? SIZE_MAX : listed; }

Json bytes_json(const ConsumerRecord::Bytes& bytes, size_t most) {
  if (!bytes) return {};
  size_t kept = std::min(bytes->size(), most);
  while (kept < bytes->size() && most - kept < kLongestCharacter && ((*bytes)[kept] & 0xC0) == 0x80) --kept;
  const std::string_view shown = bytes->substr(0, kept);
  Json json = Json::object({{"bytes", bytes->size()}, {"cut", kept < bytes->size()}});
  if (base::is_utf8(shown)) {
    json.set("text", shown);
  } else {
    std::string encoded;
    base::append_base64(encoded, shown);
    json.set("base64", std::move(encoded));
  }
  return json;
}

/// Leaves the side out if the event does not hold it.
void add_cell(Json& json, const char* side, const schemas::Cell& cell, const schemas::Column& column, Extent extent) {
  if (!cell.known()) return;
  const bool is_bool = column.kind == schemas::ValueKind::kBool && column.array_delimiter == 0;
  const std::string_view truth = cell.text == "t" ? "true" : "false";
  json.add(side, cell.is_null() ? Json() : bytes_json(is_bool ? truth : cell.text, at_most(kMaxLabelBytes, extent)));
}

}  // namespace

Json key_json(const ConsumerRecord::Bytes& key, Extent extent) {
  return bytes_json(key, at_most(kMaxLabelBytes, extent));
}

Json value_json(const ConsumerRecord::Bytes& value, Extent extent) {
  return bytes_json(value, at_most(kMaxValueBytes, extent));
}

Json record_json(const ConsumerRecord& record, Extent extent) {
  const size_t label_bytes = at_most(kMaxLabelBytes, extent);
  const std::vector<broker::RecordHeader> all = record.headers();
  Json headers = Json::array();
  for (const auto& [name, value] : std::span(all).first(std::min(all.size(), at_most(kMaxHeaders, extent)))) {
    headers.push(Json::object({{"name", bytes_json(name, label_bytes)}, {"value", bytes_json(value, label_bytes)}}));
  }
  Json json = Json::object({{"partition", record.partition},
                            {"offset", record.offset},
                            {"timestamp_ms", record.timestamp_ms < 0 ? Json() : Json(record.timestamp_ms)},
                            {"header_count", all.size()}});
  json.set("key", key_json(record.key, extent));
  json.set("value", value_json(record.value, extent));
  json.set("headers", std::move(headers));
  return json;
}

Json change_json(schemas::Op op, const schemas::DecodedEvent& event, const schemas::TableSchema& table, Extent extent) {
  Json columns = Json::array();
  for (size_t at = 0; op != schemas::Op::kTruncate && at < table.columns.size(); ++at) {
    const schemas::Column& column = table.columns[at];
    const schemas::Cell before = event.before ? (*event.before)[at] : schemas::Cell();
    const schemas::Cell after = event.after ? (*event.after)[at] : schemas::Cell();
    Json json = Json::object({{"name", column.name},
                              {"type", column.type},
                              {"key", std::ranges::count(table.key, at) > 0},
                              {"changed", before.known() && after.known() && before != after}});
    add_cell(json, "before", before, column, extent);
    add_cell(json, "after", after, column, extent);
    columns.push(std::move(json));
  }
  Json change = Json::object({{"op", rules::op_name(op)}, {"id", event.id}});
  change.add("columns", std::move(columns));
  return change;
}

size_t shown_bytes(const Json& shown) {
  constexpr size_t kNameAndPunctuation = 12;
  size_t bytes = kNameAndPunctuation + shown.text().size();
  for (const Json& item : shown.items()) bytes += shown_bytes(item);
  return bytes;
}

}  // namespace app
