#include "app/api/topics/record_decoder.h"

#include <algorithm>

#include "app/api/topics/topic_lookup.h"

namespace app {

using base::Json;
using base::Result;

Result<Json> RecordDecoder::show(const stream::ConsumerRecord& record, Extent extent) {
  Json shown = record_json(record, extent);
  if (!record.value || !record.header(schemas::kMetaHeader)) return shown;
  if (!versions_) {
    WT_ASSIGN(versions_, schema_versions(client_, topic_));
  }
  if (versions_->empty() || record.offset < versions_->front().start_of(record.partition)) return shown;
  Result<Json> change = change_of(record, extent);
  change ? shown.set("change", *std::move(change)) : shown.set("change_error", change.error().message);
  return shown;
}

Result<Json> RecordDecoder::change_of(const stream::ConsumerRecord& record, Extent extent) {
  WT_ASSIGN(const schemas::Stamp stamp, schemas::Stamp::parse(record.header(schemas::kPositionHeader).value_or(""),
                                                              record.header(schemas::kMetaHeader).value_or("")));
  const auto table = std::ranges::find(*versions_, stamp.schema_version, &schemas::TableSchema::version);
  if (table == versions_->end()) return base::fail("version {} of its table is not known", stamp.schema_version);
  arena_.clear();
  const std::string_view supplement = record.header(schemas::kSupplementHeader).value_or("");
  WT_ASSIGN(const schemas::DecodedEvent event, decoder_.decode(record.value.value_or(""), supplement, *table, arena_));
  return change_json(stamp.op, event, *table, extent);
}

}  // namespace app
