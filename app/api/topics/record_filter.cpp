#include "app/api/topics/record_filter.h"

#include "rules/truncate_filter.h"
#include "sinks/hook/render/plain_record.h"

namespace app {

using base::Result;
using rules::Verdict;
using stream::ConsumerRecord;

Result<std::unique_ptr<RecordFilter>> RecordFilter::create(std::string topic, rules::Rule rule,
                                                           std::vector<schemas::TableSchema> versions,
                                                           bool all_partitions, stream::PlainAvroReader& avro) {
  std::unique_ptr<RecordFilter> filter(new RecordFilter(std::move(topic), std::move(rule), avro));
  filter->all_partitions_ = all_partitions;
  filter->rule_.collect_columns(filter->fields_);
  bool fits = versions.empty();
  for (schemas::TableSchema& table : versions) {
    Version& version = filter->versions_[table.version];
    version.table = std::move(table);
    version.rule = filter->rule_.bind(version.table);
    fits |= version.rule.has_value();
  }
  if (!fits) return base::Failure(filter->versions_.rbegin()->second.rule.error());
  return filter;
}

Result<Verdict> RecordFilter::test_event(const ConsumerRecord& record) {
  WT_ASSIGN(const schemas::Stamp stamp, schemas::Stamp::parse(record.header(schemas::kPositionHeader).value_or(""),
                                                              record.header(schemas::kMetaHeader).value_or("")));
  if (stamp.tombstone || (all_partitions_ && stamp.repeats_truncate())) return Verdict();
  const auto version = versions_.find(stamp.schema_version);
  if (version == versions_.end()) return base::fail("version {} of its table is not known", stamp.schema_version);
  const auto& [table, rule] = version->second;
  const bool is_truncate = stamp.op == schemas::Op::kTruncate;
  if (!rule) return is_truncate ? Result<Verdict>(Verdict{.matches = true}) : base::Failure(rule.error());
  arena_.clear();
  const std::string_view value = record.value.value_or("");
  const std::string_view supplement = record.header(schemas::kSupplementHeader).value_or("");
  WT_ASSIGN(const schemas::DecodedEvent event, decoder_.decode(value, supplement, table, arena_));
  if (is_truncate) return Verdict{.matches = rules::shows_truncate(*rule, table, event.id)};
  return rule->test({stamp.op, event.before, event.after, event.id});
}

Result<Verdict> RecordFilter::test_plain(const ConsumerRecord& record) {
  const std::string_view stored = record.value.value_or("");
  const bool is_avro = schemas::avro::framed_id(stored).value_or(0) > 0;
  WT_ASSIGN(const std::string converted,
            is_avro ? avro_.to_json(topic_, stream::RecordPart::kValue, stored) : std::string());
  const Result<base::Json> value = base::Json::parse(is_avro ? converted : stored);
  if (!value || value->type() != base::Json::Type::kObject) return base::fail("its value is not a JSON object");
  const sinks::hook::PlainRecord plain(topic_, *value, fields_);
  WT_ASSIGN(const rules::BoundRule rule, rule_.bind(plain.shape()));
  return rule.test({.after = plain.row()});
}

PageSource::Verdict RecordFilter::evaluate(const ConsumerRecord& record) {
  const Result<Verdict> verdict = versions_.empty() ? test_plain(record) : test_event(record);
  if (verdict && !verdict->undecided) return {verdict->matches};
  return {false, fmt::format("partition {}, offset {}: {}", record.partition, record.offset,
                             verdict ? verdict->undecided->message : verdict.error().message)};
}

}  // namespace app
