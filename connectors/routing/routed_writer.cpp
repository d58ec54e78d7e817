#include "connectors/routing/routed_writer.h"

#include "base/crypto/crc32c.h"
#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "base/text/text.h"
#include "stream/event_record.h"

namespace connectors {
namespace {

using base::Result;
using schemas::Event;

/// That of the messages which Waltide emits itself, and the start of others of them.
constexpr std::string_view kOwnPrefix = "waltide";
constexpr size_t kMaxWarnings = 20;
constexpr size_t kShownPrefixBytes = 100;

/// Records without a key share a partition, which keeps them in order.
int32_t partition_of(std::string_view key, const TableLog& log) {
  return key.data() == nullptr ? 0 : schemas::partition_for(key, log.partitions());
}

/// Of the settings that choose a row's topic and partition. It covers all outboxes, since several can share a topic.
int32_t placement_digest(const SourceSpec& spec) {
  std::set<std::string> placements;
  for (const OutboxSpec& outbox : spec.outboxes) {
    placements.insert(fmt::format("{} {} {} {}", outbox.key, static_cast<int>(outbox.key_converter),
                                  outbox.topic.pattern(), base::join(outbox.topic.columns, " ")));
  }
  return static_cast<int32_t>(base::crc32c(fmt::format("{}", fmt::join(placements, "\n"))) & UINT16_MAX);
}

}  // namespace

RoutedWriter::RoutedWriter(const SourceSpec& spec, LogWriter& writer)
    : spec_(spec),
      writer_(writer),
      encoder_(spec.format->make_source_encoder(spec.name, writer.database())),
      placement_digest_(placement_digest(spec)) {}

Result<bool> RoutedWriter::write_outbox(const OutboxSpec& outbox, const schemas::TableSchema& table, Event event) {
  auto known = routers_.find(&table);
  if (known == routers_.end()) known = routers_.emplace(&table, OutboxRouter::bind(outbox, table, *spec_.format)).first;
  Result<OutboxRouter>& router = known->second;
  if (!router) return refuse(table, router.error());
  const Result<OutboxRouter::Routed> routed = router->route(*event.after);
  if (!routed) return refuse(table, routed.error());

  auto log = outbox_logs_.find(routed->topic);
  if (log == outbox_logs_.end()) {
    std::string refusal;
    WT_ASSIGN(TableLog* const opened, outbox_log(outbox, routed->topic, refusal));
    if (opened == nullptr) return refuse(table, {.message = refusal});
    log = outbox_logs_.emplace(routed->topic, opened).first;
  }
  if (spec_.writes_boundaries) writer_.tally().count(routed->topic, table.name);
  event.stamp.schema_version = placement_digest_;
  std::vector<schemas::Header>& headers = routed->headers;
  const std::string id =
      headers.front().value.empty() ? fmt::format("{}-{}", transaction_id(event), event.stamp.position.ordinal) : "";
  if (!id.empty()) headers.push_back({schemas::kIdHeader, id});
  headers.insert(headers.end(), encoder_->headers().begin(), encoder_->headers().end());
  WT_TRY(writer_.write_routed(*log->second, event,
                              {partition_of(routed->key, *log->second), routed->key, routed->value, headers}));
  return true;
}

Result<TableLog*> RoutedWriter::outbox_log(const OutboxSpec& outbox, const std::string& topic, std::string& refusal) {
  const auto is_outboxes = [&, pattern = outbox.topic.pattern()](const auto& entry) {
    return entry.second.is_routed && !is_reserved(entry.first) && base::matches_glob(pattern, entry.first);
  };
  if (!writer_.tables().contains(topic) && std::ranges::count_if(writer_.tables(), is_outboxes) >= outbox.max_topics) {
    refusal = fmt::format("it names a new topic, and the outbox has its `max_topics` of {}", outbox.max_topics);
    return nullptr;
  }
  refusal = "it names a topic that the source writes other records to";
  if (is_reserved(topic)) return nullptr;
  return writer_.routed_log(topic, spec_.partitions);
}

bool RoutedWriter::is_reserved(const std::string& topic) const {
  return (!spec_.message_prefixes.empty() && topic == spec_.message_topic()) ||
         (spec_.writes_boundaries && topic == spec_.boundary_topic());
}

bool RoutedWriter::refuse(const schemas::TableSchema& table, const base::Error& why) {
  ++trouble_.unrouted_events;
  warn(base::fail("a row of outbox {} went to topic {} and not to its own, because {}", table.name.text(), table.topic,
                  why.message)
           .fix("{}{}see such rows with `{}`, and insert them again", why.fix, why.fix.empty() ? "" : "; then ",
                base::waltide_command("tail {} --from-start", table.topic))
           .error()
           .text());
  return false;
}

bool RoutedWriter::captures(std::string_view prefix) const {
  const auto matches = [&](const std::string& pattern) { return base::matches_glob(pattern, prefix); };
  return prefix.substr(0, prefix.find('.')) != kOwnPrefix && std::ranges::any_of(spec_.message_prefixes, matches);
}

Result<> RoutedWriter::write_message(const Event& event, std::string_view prefix, std::string_view content) {
  const std::string topic = spec_.message_topic();
  const schemas::EventOrder order = spec_.writes_boundaries ? writer_.tally().count(topic, {}) : schemas::EventOrder();
  const std::string id = fmt::format("{}-m{}", transaction_id(event), event.stamp.position.ordinal);
  return write_encoded(topic, event, id, encoder_->message(event, order, id, prefix, content));
}

void RoutedWriter::skip_message(std::string_view prefix) {
  warn(base::fail("logical messages with prefix {} were left out, because they were not part of their transactions",
                  base::abbreviate(prefix, kShownPrefixBytes))
           .fix("emit them with pg_logical_emit_message(true, ...)")
           .error()
           .text());
}

Result<> RoutedWriter::write_boundaries(const Event& begin, const Event& end) {
  if (!spec_.writes_boundaries) return {};
  const std::vector<schemas::EventCount> counts = writer_.tally().take();
  if (counts.empty()) return {};
  const std::string topic = spec_.boundary_topic();
  const std::string id = transaction_id(end);
  WT_TRY(write_encoded(topic, begin, id + "-begin", encoder_->begin(begin, id)));
  return write_encoded(topic, end, id + "-end", encoder_->end(end, id, counts));
}

Result<> RoutedWriter::write_encoded(const std::string& topic, const Event& event, std::string_view id,
                                     schemas::SourceEncoder::Encoded encoded) {
  const bool is_boundary = topic == spec_.boundary_topic();
  WT_ASSIGN(TableLog* const log, writer_.routed_log(topic, is_boundary ? 1 : spec_.partitions));
  if (log == nullptr) return base::fail("topic {} is a table's", topic).fix("give the source another topic.prefix");
  if (spec_.writes_avro) {
    WT_ASSIGN(encoded, to_avro(*log, encoded));
  }
  const schemas::Header headers[] = {{schemas::kIdHeader, id}};
  // Boundaries keep to one partition even in a topic that had more, so that they stay in commit order.
  const int32_t partition = is_boundary ? 0 : partition_of(encoded.key, *log);
  return writer_.write_routed(*log, event, {partition, encoded.key, encoded.value, headers});
}

Result<schemas::SourceEncoder::Encoded> RoutedWriter::to_avro(const TableLog& log,
                                                              const schemas::SourceEncoder::Encoded& json) {
  auto known = converters_.find(&log);
  if (known == converters_.end()) {
    const schemas::EventFormat& format = *spec_.format;
    WT_ASSIGN(const schemas::AvroEncoding encoding,
              writer_.routed_encoding(log, log.topic == spec_.boundary_topic() ? format.avro_boundary_schemas()
                                                                               : format.avro_message_schemas()));
    WT_ASSIGN(auto converter, schemas::avro::RecordConverter::make(encoding));
    known = converters_.emplace(&log, std::move(converter)).first;
  }
  schemas::SourceEncoder::Encoded avro;
  WT_TRY(known->second.convert_key(json.key, avro.key));
  WT_TRY(known->second.convert_value(json.value, avro.value));
  return avro;
}

std::string RoutedWriter::transaction_id(const Event& event) const {
  return stream::transaction_id(spec_.name, event.stamp.position, event.commit_ms);
}

void RoutedWriter::warn(std::string warning) {
  if (warned_.size() >= kMaxWarnings || !warned_.insert(warning).second) return;
  base::log_warn("source {}: {}", spec_.name, warning);
  trouble_.warnings.push_back(std::move(warning));
}

}  // namespace connectors
