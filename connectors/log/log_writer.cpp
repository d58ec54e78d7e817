#include "connectors/log/log_writer.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <ranges>

#include "base/logging/log.h"
#include "base/text/text.h"
#include "connectors/log/table_topics.h"
#include "stream/avro/registry_client.h"
#include "stream/backfills.h"
#include "stream/client/broker_trouble.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace connectors {
namespace {

using base::Result;
using stream::Mark;

constexpr uintptr_t kMarkTag = UINTPTR_MAX - 1;
/// After this long without a delivery the source disconnects from its database, whose shutdown it would otherwise
/// block.
constexpr base::Seconds kStallLimit{10};
constexpr size_t kSlowestBytesPerSecond = 10 << 20;
constexpr base::Millis kQueueWait{20};
constexpr uint64_t kRecordsPerPoll = 8192;

}  // namespace

Result<std::unique_ptr<LogWriter>> LogWriter::open(const stream::Client& client, const SourceSpec& spec,
                                                   std::stop_token stop) {
  std::unique_ptr<LogWriter> writer(new LogWriter(client, spec, std::move(stop)));
  LogWriter& self = *writer;
  self.wake_ = base::Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!self.wake_) return base::transient("cannot create a producer: {}", base::errno_text(errno));
  WT_ASSIGN(self.producer_, client.produce([&self](uintptr_t tag, int64_t offset) { self.delivered(tag, offset); },
                                           [&self] { ::eventfd_write(self.wake_.get(), 1); }));
  self.marks_topic_ = self.producer_->topic(stream::marks_topic(spec.name));
  WT_ASSIGN(self.marks_end_, self.client_.offset_at({stream::marks_topic(spec.name), 0}, stream::kLatest));
  WT_ASSIGN(self.recovered_, stream::read_marks(self.client_, spec.name, self.marks_end_));
  return writer;
}

Result<> LogWriter::claim() {
  const std::string claim = stream::encode_mark({.kind = Mark::Kind::kClaim});
  WT_ASSIGN(const int64_t offset, producer_->send_and_wait(marks_topic_, {.value = claim}));
  if (offset != marks_end_) {
    WT_ASSIGN(recovered_, stream::read_marks(client_, spec_.name, offset));
  }
  epoch_ = schemas::Epoch(offset);
  marks_end_ = offset + 1;
  WT_ASSIGN(schemas_, stream::SchemaStore::open(client_, spec_.name));
  WT_ASSIGN(control_, stream::ControlLog::open(client_));
  WT_TRY(check_table_formats(spec_, schemas_->tables()));
  if (spec_.writes_avro) {
    registry_ = stream::open_registry(client_, spec_.registry);
    std::vector<const schemas::TableSchema*> registered = schemas_->tables();
    for (const schemas::TableSchema*& table : registered)
      table = AvroRegistrar::first_registered(schemas_->versions(table->topic));
    std::erase(registered, nullptr);
    WT_TRY(AvroRegistrar(spec_, *registry_).check_ids(registered));
  }
  WT_TRY(update_table_topics(client_, spec_, schemas_->tables()));
  WT_ASSIGN(const std::vector<schemas::TableSchema> others, other_topics());
  std::vector<const schemas::TableSchema*> topics = schemas_->tables();
  for (const schemas::TableSchema& other : others) topics.push_back(&other);
  WT_ASSIGN(const std::vector<schemas::TableSchema> routed, routed_topics());
  for (const schemas::TableSchema& each : routed) routed_.insert(topics.emplace_back(&each)->topic);
  WT_ASSIGN(tails_, read_tails(client_, recovered_, topics, routed_));
  durable_mark_ = recovered_.commit_offset();
  generation_ = recovered_.origin().value_or(stream::Origin()).generation;
  copied_ = recovered_.total().copied;
  for (const auto& [topic, tail] : tails_) {
    for (const schemas::Position& highest : tail.highest) {
      if (highest.generation == generation_) replay_end_ = std::max(replay_end_, highest.lsn);
      if (highest.from_copy()) copied_ = std::max(copied_, highest.ordinal + 1);
    }
  }
  return {};
}

Result<std::vector<schemas::TableSchema>> LogWriter::other_topics() {
  const stream::NewTopic changes{stream::schema_changes_topic(spec_.name), 1, -1, {{"retention.ms", "-1"}}};
  WT_TRY(client_.create_topics({&changes, 1}));
  std::vector<schemas::TableSchema> topics = {{.topic = changes.name, .partitions = 1}};
  for (const auto& [topic, mark] : recovered_.total().tables) {
    if (topic.starts_with(stream::kSideTopicPrefix))
      topics.push_back({.topic = topic, .partitions = static_cast<int32_t>(mark.ends.size())});
  }
  return topics;
}

Result<> LogWriter::begin(const stream::Origin& origin, schemas::Lsn lsn) {
  Mark start = recovered_.total();
  const bool new_generation = std::exchange(generation_, origin.generation) != origin.generation;
  if (new_generation) replay_end_ = {};
  if (new_generation || !start.origin) start.lsn = lsn;
  start.origin = origin;
  database_ = origin.database;
  log_id_ = origin.log_id;
  start.epoch = epoch_;
  durable_lsn_ = start.lsn;

  Mark fence{.kind = Mark::Kind::kFence, .epoch = epoch_};
  for (const auto& [topic, tail] : tails_) start.tables[topic].ends = fence.tables[topic].ends = tail.ends;
  const std::string fence_text = stream::encode_mark(fence);
  WT_ASSIGN(const int64_t offset, producer_->send_and_wait(marks_topic_, {.value = fence_text}));
  if (offset != marks_end_++) return base::transient("another process is writing this source's marks");

  mark_tracker_.emplace(std::move(start));
  for (auto& [topic, tail] : std::exchange(tails_, {})) {
    const schemas::TableSchema* logged = schemas_->latest(topic);
    TableLog& log = register_log(topic, std::move(tail), logged != nullptr ? logged->starts : std::vector<int64_t>());
    if (logged != nullptr) log.name = logged->name;
    log.is_routed = routed_.erase(topic) > 0;
  }
  return {};
}

TableLog& LogWriter::register_log(const std::string& topic, Tail tail, std::vector<int64_t> starts) {
  TableLog& log = tables_[topic] = {.topic = topic, .tail = std::move(tail), .starts = starts};
  starts.resize(log.tail.ends.size());
  log.has_records = log.tail.ends != starts;
  log.handle = producer_->topic(topic);
  log.first_partition_number = mark_tracker_->add_table(topic, log.tail.ends);
  return log;
}

Result<> LogWriter::add_tables(std::span<const schemas::TableName> names) {
  // A source's records come only after their schema, so a topic that begin() did not find has none of them.
  std::map<std::string, schemas::TableName> added;
  for (const schemas::TableName& name : names) {
    const std::string topic = spec_.topic_of(name);
    const auto known = tables_.find(topic);
    const schemas::TableName& holder =
        known != tables_.end() ? known->second.name : added.emplace(topic, name).first->second;
    if (holder == name) continue;
    if (known != tables_.end() && known->second.is_routed) {
      return base::fail("an outbox writes to topic {}, which table {} needs", topic, name.text())
          .fix("give the outbox another `topic` and delete that one, or put the table in exclude_tables");
    }
    return base::fail("tables {} and {} would share topic {}", holder.text(), name.text(), topic)
        .fix("rename {}, or put it in exclude_tables", name.text());
  }
  const auto topics = std::views::keys(added);
  WT_ASSIGN(const auto created, create_table_topics(client_, spec_, std::vector(topics.begin(), topics.end())));
  for (const auto& [topic, ends] : created) {
    const bool is_new = std::ranges::count(ends, 0) == std::ssize(ends);
    WT_ASSIGN(const std::optional<int32_t> key_id,
              is_new ? std::nullopt : inspect_last_records(client_, spec_, topic, ends));
    Tail tail{ends, std::vector<schemas::Position>(ends.size())};
    TableLog& log = register_log(topic, std::move(tail), is_new ? std::vector<int64_t>() : ends);
    log.name = added.at(topic);
    log.last_key_id = key_id;
  }
  return {};
}

Result<TableLog*> LogWriter::side_log(const TableLog& table, const std::string& audience) {
  const std::string topic = stream::side_topic(audience, table.topic);
  if (!tables_.contains(topic)) {
    const schemas::TableSchema side{.topic = topic, .partitions = audience.empty() ? 1 : table.partitions()};
    WT_TRY(create_side_topic(client_, spec_, topic, side.partitions));
    if (!audience.empty()) WT_TRY(stream::list_side_topic(client_, spec_.name, audience, table.topic));
    // An earlier epoch may have written to it without a mark. Our fence lacks the topic, so that is void.
    stream::Offsets latest;
    for (int32_t partition = 0; partition < side.partitions; ++partition) latest[{topic, partition}] = stream::kLatest;
    WT_ASSIGN(const stream::Offsets ends, client_.offsets_at(latest));
    const auto offsets = std::views::values(ends);
    register_log(topic, {{offsets.begin(), offsets.end()}, std::vector<schemas::Position>(ends.size())});
  }
  tables_.at(topic).name = table.name;
  return &tables_.at(topic);
}

Result<std::vector<int64_t>> LogWriter::flush(const TableLog& log) {
  while (undelivered_ > 0) {
    if (stop_.stop_requested()) return base::transient("stopped while waiting for the brokers");
    WT_TRY(poll(kQueueWait));
  }
  return mark_tracker_->delivered_ends(log.first_partition_number, log.partitions());
}

void LogWriter::order_after(TableLog& log, const std::string& topic, std::vector<int64_t> ends) {
  if (std::ranges::count(ends, 0) == std::ssize(ends)) return;
  log.after[topic] = std::move(ends);
  log.after_due.assign(log.partitions(), true);
}

TableLog& LogWriter::table(const schemas::TableName& name) { return tables_.at(spec_.topic_of(name)); }

Result<> LogWriter::place(schemas::TableSchema& schema, VersionUse use) {
  const TableLog& log = table(schema.name);
  schema.topic = log.topic;
  schema.partitions = log.partitions();
  schema.starts = log.starts;
  spec_.format->mark_schema(schema, schemas_->latest(log.topic));
  if (!registry_) return {};
  if (stop_.stop_requested()) return base::transient("stopped while registering schemas");
  WT_ASSIGN(
      schema.avro,
      AvroRegistrar(spec_, *registry_).table_encoding(schema, schemas_->versions(log.topic), log.last_key_id, use));
  return {};
}

Result<const schemas::TableSchema*> LogWriter::publish(schemas::TableSchema schema) {
  WT_TRY(place(schema, VersionUse::kToWrite));
  return schemas_->publish(*producer_, std::move(schema));
}

Result<const schemas::TableSchema*> LogWriter::describe(schemas::TableSchema schema) {
  WT_TRY(place(schema, VersionUse::kToDescribe));
  return schemas_->publish(*producer_, std::move(schema));
}

Result<> LogWriter::publish_first(std::vector<schemas::TableSchema> schemas) {
  for (schemas::TableSchema& schema : schemas) WT_TRY(place(schema, VersionUse::kToDescribe));
  return schemas_->publish_first(*producer_, std::move(schemas));
}

Result<> LogWriter::register_again(const schemas::TableSchema& reached) {
  if (!registry_) return {};
  if (stop_.stop_requested()) return base::transient("stopped while registering schemas");
  const AvroRegistrar registrar(spec_, *registry_);
  WT_TRY(registrar.register_again(reached));
  // The last epoch may have gone further than its marks.
  const schemas::TableSchema* last = AvroRegistrar::first_registered(schemas_->versions(reached.topic));
  return last == nullptr || last->avro == reached.avro ? Result<>() : registrar.register_again(*last);
}

schemas::Position LogWriter::position(schemas::Lsn commit_lsn, uint64_t ordinal) const {
  return {generation_, commit_lsn, ordinal};
}

schemas::Position LogWriter::next_copy_position(schemas::Lsn lsn) {
  // WAL records start at even LSNs, so this is after each commit before `lsn` and before any at it.
  return {generation_, schemas::Lsn((lsn.value - 1) | 1), copied_++};
}

/// Passes the records of one event on to its table's topic.
class LogWriter::TableOutput final : public schemas::RecordOutput {
 public:
  TableOutput(LogWriter& writer, TableLog& table) : writer_(writer), table_(table) {}

  [[nodiscard]] bool is_duplicate(const schemas::Position& position, int32_t partition) const override {
    return position <= table_.tail.highest[partition];
  }

  Result<> write(const schemas::Stamp& stamp, const schemas::Record& record) override {
    return is_duplicate(stamp.position, record.partition) ? Result<>() : writer_.write_record(table_, stamp, record);
  }

  schemas::EventOrder count(const schemas::Event& event) override {
    const bool counts = writer_.spec_.writes_boundaries && event.wal != nullptr;
    return counts ? writer_.tally_.count(table_.topic, table_.name) : schemas::EventOrder();
  }

  std::string& buffer() override { return writer_.value_; }

 private:
  LogWriter& writer_;
  TableLog& table_;
};

Result<> LogWriter::write(TableLog& table, int32_t partition, const schemas::TableSchema& shape, schemas::Event event,
                          std::string_view key, std::span<const schemas::Header> links) {
  event.stamp.epoch = epoch_;
  event.stamp.schema_version = shape.version;
  TableOutput output(*this, table);
  WT_ASSIGN(schemas::TableEncoder* const encoder, encoder_of(table, shape));
  return encoder->encode(event, {partition, key, {}, links}, output);
}

Result<schemas::TableEncoder*> LogWriter::encoder_of(TableLog& table, const schemas::TableSchema& shape) {
  if (table.encoded_shape != &shape) {
    if (shape.avro && shape.avro->value.id == AvroRegistrar::kUnregistered)
      return base::transient("the Avro schema of table {} has not been registered", shape.name.text());
    WT_ASSIGN(table.encoder, shape.avro ? spec_.format->make_avro_encoder(shape, spec_.name, database_)
                                        : spec_.format->make_encoder(shape, spec_.name, database_));
    table.encoded_shape = &shape;
  }
  return table.encoder.get();
}

bool LogWriter::take_copied(TableLog& table, const schemas::TableSchema& shape, schemas::Row row,
                            const std::string& key) {
  std::unordered_set<std::string>& keys = table.tail.copied_keys;
  // A record key does not tell which of its rows were copied.
  if (keys.empty() || !shape.record_key.empty()) return false;
  // Writing the row reports any error.
  const Result<schemas::TableEncoder*> encoder = encoder_of(table, shape);
  return encoder && keys.erase((*encoder)->record_key(row, key)) > 0;
}

Result<> LogWriter::write_record(TableLog& table, const schemas::Stamp& stamp, schemas::Record record) {
  position_text_.clear();
  meta_text_.clear();
  stamp.position.append_to(position_text_);
  stamp.append_meta(meta_text_);
  headers_.assign({{schemas::kPositionHeader, position_text_}, {schemas::kMetaHeader, meta_text_}});
  headers_.insert(headers_.end(), record.headers.begin(), record.headers.end());
  std::string after;
  if (!table.after_due.empty() && table.after_due[record.partition]) {
    table.after_due[record.partition] = false;
    headers_.push_back({schemas::kAfterHeader, after = stream::encode_offsets(table.after).dump()});
  }
  record.headers = headers_;

  const uintptr_t tag = mark_tracker_->count_record(table.first_partition_number + record.partition);
  if (Result<> sent = send(table.handle, record, tag); !sent) {
    if (sent.error().kind == base::ErrorKind::kTransient) return sent;
    if (table.is_routed) {
      return base::within(sent.error(), "the record of {} bytes for topic {}", record.value.size(), table.topic)
          .fix("raise the brokers' limit");
    }
    const Result<std::string> key = table.encoded_shape == nullptr
                                        ? std::string(record.key)
                                        : schemas::AnyFormatDecoder().json_key(record.key, *table.encoded_shape);
    return base::within(sent.error(), "the event of {} bytes for key {} of table {}", record.value.size(),
                        base::abbreviate(key.value_or(""), 200), table.name.text())
        .fix("put the large column in exclude_columns, or the table in exclude_tables");
  }
  // A large chunk or transaction is on its way while the rest is written.
  if (++records_ % kRecordsPerPoll == 0) WT_TRY(poll({}));
  table.has_records = true;
  if (stamp.tombstone) return {};
  ++events_;
  ++table.events;
  return {};
}

Result<> LogWriter::write_plain(TableLog& log, schemas::Stamp stamp, std::string_view key, std::string_view value) {
  stamp.epoch = epoch_;
  const uint64_t events = events_;
  Result<> written = TableOutput(*this, log).write(stamp, {.key = key, .value = value});
  events_ = events;
  return written;
}

Result<> LogWriter::write_to_all(TableLog& table, const schemas::TableSchema& shape, schemas::Event event) {
  if (const auto& skipped = format_traits().skipped_truncates) {
    base::log_warn("source {}: table {} {}, but no event tells consumers of the rows that are gone, since {}",
                   spec_.name, table.name.text(), event.stamp.resync ? "is copied again" : "was truncated",
                   skipped->reason);
  }
  for (int32_t partition = 0; partition < table.partitions(); ++partition) {
    event.stamp.position.sub = partition;
    WT_TRY(write(table, partition, shape, event, {}));
  }
  return {};
}

Result<> LogWriter::send(stream::Producer::Topic topic, const schemas::Record& record, uintptr_t tag) {
  if (undelivered_++ == 0) last_progress_ = base::now();
  for (;;) {
    WT_ASSIGN(const bool queued, producer_->send(topic, record, tag));
    if (queued && record.value.size() > kSlowestBytesPerSecond) {
      large_record_due_ = base::now() + base::Seconds(record.value.size() / kSlowestBytesPerSecond);
    }
    if (queued) return {};
    if (stop_.stop_requested()) return base::transient("stopped while waiting for the brokers");
    WT_TRY(poll(kQueueWait));
  }
}

void LogWriter::delivered(uintptr_t tag, int64_t offset) {
  --undelivered_;
  if (tag != kMarkTag) return mark_tracker_->delivered(tag, offset);
  // A record between two of our marks may be another source's claim, which invalidates this mark.
  deposed_ = offset != marks_end_++;
  if (deposed_) return;
  durable_mark_ = offset;
  durable_lsn_ = mark_in_flight_->mark.lsn;
  durable_spans_ = mark_in_flight_->spans;
  mark_in_flight_.reset();
}

void LogWriter::seal(schemas::Lsn lsn, base::Json source_state) {
  mark_tracker_->seal(lsn, copied_, std::move(source_state));
}

Result<> LogWriter::poll(base::Millis timeout) {
  eventfd_t signals = 0;
  ::eventfd_read(wake_.get(), &signals);
  const uint64_t before = undelivered_;
  WT_TRY(producer_->poll(timeout));
  if (deposed_) return base::transient("another process is writing this source's marks");
  if (undelivered_ != before) last_progress_ = base::now();
  if (undelivered_ > 0 && base::now() - std::max(last_progress_, large_record_due_) > kStallLimit) {
    return base::within(stream::why_brokers_are_slow(), "the log has taken no write for {} s", kStallLimit.count());
  }
  return {};
}

Result<> LogWriter::pump(base::Millis timeout, uint64_t max_spans) {
  WT_TRY(poll(timeout));
  if (mark_in_flight_) return {};
  mark_in_flight_ = mark_tracker_->take_ready(max_spans);
  if (!mark_in_flight_) return {};
  const std::string text = stream::encode_mark(mark_in_flight_->mark);
  WT_TRY(send(marks_topic_, {.value = text}, kMarkTag));
  return producer_->poll({});
}

Result<> LogWriter::trim_marks() {
  if (spec_.retention_ms < 0) return {};
  const stream::TopicPartition marks{stream::marks_topic(spec_.name), 0};
  WT_ASSIGN(const int64_t expired, client_.offset_at(marks, base::unix_ms() - spec_.retention_ms));
  WT_ASSIGN(const stream::MarkState state, stream::read_marks(client_, spec_.name, expired));
  const int64_t keep_from = state.checkpoint_offset() - stream::kClaimLookBack;
  return keep_from > 0 ? client_.delete_records_before(marks, keep_from) : Result<>();
}

}  // namespace connectors
