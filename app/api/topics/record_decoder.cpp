#include "app/api/topics/record_decoder.h"

#include <algorithm>

#include "app/api/topics/topic_lookup.h"

namespace app {

using base::Json;
using base::Result;

Result<Json> RecordDecoder::show(const stream::ConsumerRecord& record, Extent extent) {
  Json shown = record_json(record, extent);
  const bool may_be_event = record.value && record.header(schemas::kMetaHeader);
  if (may_be_event && !versions_) {
    WT_ASSIGN(versions_, schema_versions(client_, topic_));
  }
  const schemas::TableSchema* table = nullptr;
  if (may_be_event && !versions_->empty() && record.offset >= versions_->front().start_of(record.partition)) {
    Result<Json> change = change_of(record, extent, table);
    change ? shown.set("change", *std::move(change)) : shown.set("change_error", change.error().message);
  }
  add_avro(shown, record, extent, table);
  return shown;
}

void RecordDecoder::add_avro(Json& shown, const stream::ConsumerRecord& record, Extent extent,
                             const schemas::TableSchema* table) {
  Json parts = Json::object();
  for (const stream::RecordPart part : {stream::RecordPart::kKey, stream::RecordPart::kValue}) {
    const bool is_key = part == stream::RecordPart::kKey;
    const std::string_view bytes = (is_key ? record.key : record.value).value_or("");
    // A small big-endian number starts with five zeros.
    const int32_t id = schemas::avro::framed_id(bytes).value_or(0);
    if (id <= 0) continue;
    const Result<std::string> json = json_of(bytes, part, table);
    Json entry = Json::object({{"schema_id", id}});
    json ? entry.set("json", is_key ? key_json(*json, extent) : value_json(*json, extent))
         : entry.set("error", json.error().message);
    parts.set(is_key ? "key" : "value", std::move(entry));
  }
  if (!parts.keys().empty()) shown.set("avro", std::move(parts));
}

Result<std::string> RecordDecoder::json_of(std::string_view bytes, stream::RecordPart part,
                                           const schemas::TableSchema* table) {
  if (table == nullptr) return avro_.to_json(topic_, part, bytes);
  if (part == stream::RecordPart::kKey) return decoder_.json_key(bytes, *table);
  WT_ASSIGN(const std::string_view json, decoder_.json_value(bytes, *table));
  return std::string(json);
}

Result<Json> RecordDecoder::change_of(const stream::ConsumerRecord& record, Extent extent,
                                      const schemas::TableSchema*& table) {
  WT_ASSIGN(const schemas::Stamp stamp, schemas::Stamp::parse(record.header(schemas::kPositionHeader).value_or(""),
                                                              record.header(schemas::kMetaHeader).value_or("")));
  const auto found = std::ranges::find(*versions_, stamp.schema_version, &schemas::TableSchema::version);
  if (found == versions_->end()) return base::fail("version {} of its table is not known", stamp.schema_version);
  table = &*found;
  arena_.clear();
  const std::string_view supplement = record.header(schemas::kSupplementHeader).value_or("");
  WT_ASSIGN(const schemas::DecodedEvent event, decoder_.decode(record.value.value_or(""), supplement, *table, arena_));
  return change_json(stamp.op, event, *table, extent);
}

}  // namespace app
