#pragma once

#include <set>

#include "base/files/descriptor.h"
#include "connectors/log/avro_registrar.h"
#include "connectors/log/mark_tracker.h"
#include "connectors/log/topic_tails.h"
#include "connectors/log/transaction_tally.h"
#include "connectors/source.h"
#include "stream/control_log.h"
#include "stream/schema_store.h"
#include "stream/topics.h"

namespace connectors {

/// One topic of the source, as a LogWriter knows it: a table's, a side topic, a routed one, or that of schema changes.
struct TableLog {
  std::string topic;
  stream::Producer::Topic handle = nullptr;
  uint32_t first_partition_number = 0;
  Tail tail;                 ///< As found at the start.
  bool has_records = false;  ///< The topic now holds records of this source.
  uint64_t events = 0;       ///< Written in this epoch.
  bool is_routed = false;
  schemas::TableName name;
  std::vector<int64_t> starts;                     ///< As in its schemas.
  std::optional<int32_t> last_key_id;              ///< The Avro schema of the keys that another producer left in it.
  std::unique_ptr<schemas::TableEncoder> encoder;  ///< For the version that was last written,
  const schemas::TableSchema* encoded_shape = nullptr;  ///< which is this one.
  stream::TopicOffsets after;   ///< What its next records come after, as in schemas::kAfterHeader.
  std::vector<bool> after_due;  ///< For each partition, whether its next record has to say so. Empty if none has.

  [[nodiscard]] int32_t partitions() const { return static_cast<int32_t>(tail.ends.size()); }
};

/// A source's side of the log for one epoch: it writes each event once, and the marks. After any error it must be
/// destroyed, and the next one recovers from the last durable mark. For one thread.
class LogWriter {
 public:
  /// Reads the marks and schemas, and writes nothing yet.
  static base::Result<std::unique_ptr<LogWriter>> open(const stream::Client& client, const SourceSpec& spec,
                                                       std::stop_token stop);

  /// Opens a new epoch, which invalidates any mark that an earlier epoch writes afterwards, and finds what the
  /// partitions already hold. recovered() is final after this.
  base::Result<> claim();
  /// The highest LSN of any mark or event in the log's current generation.
  [[nodiscard]] schemas::Lsn claimed_end() const { return std::max(replay_end_, recovered_.total().lsn); }
  /// Fences the partitions. A new log, or a new generation of one, begins at `lsn`.
  base::Result<> begin(const stream::Origin& origin, schemas::Lsn lsn);

  [[nodiscard]] const stream::MarkState& recovered() const { return recovered_; }
  [[nodiscard]] const schemas::FormatTraits& format_traits() const { return spec_.format->traits(); }
  [[nodiscard]] stream::SchemaStore& schemas() { return *schemas_; }
  [[nodiscard]] stream::ControlLog& control() { return *control_; }

  /// Creates the topics that are missing.
  base::Result<> add_tables(std::span<const schemas::TableName> names);
  /// The table must have been added, in this epoch or an earlier one.
  [[nodiscard]] TableLog& table(const schemas::TableName& name);
  /// The table's side topic for `audience`, which it creates and lists if it is missing.
  base::Result<TableLog*> side_log(const TableLog& table, const std::string& audience);
  /// The routed topic of that name, which it creates with `partitions` and lists if it is missing. Null if the topic is
  /// a table's.
  base::Result<TableLog*> routed_log(const std::string& topic, int32_t partitions);
  /// Registers the Avro schemas of a routed topic. Its keys keep the schema that they have had.
  base::Result<schemas::AvroEncoding> routed_encoding(const TableLog& log, const schemas::AvroSchemas& wanted);
  [[nodiscard]] TableLog& schema_changes() { return tables_.at(stream::schema_changes_topic(spec_.name)); }
  /// Waits until all that was written is durable, and gives the end of each of the topic's partitions.
  base::Result<std::vector<int64_t>> flush(const TableLog& log);
  /// Tells readers that the next records of `log` come after those of `topic` below `ends`.
  static void order_after(TableLog& log, const std::string& topic, std::vector<int64_t> ends);

  /// Fills in the topic, partitions and version, and logs the schema if it is new. In Avro, it registers it first.
  base::Result<const schemas::TableSchema*> publish(schemas::TableSchema schema);

  /// The same for a shape that the stream may have yet to reach. No event can be written under what it gives.
  base::Result<const schemas::TableSchema*> describe(schemas::TableSchema schema);

  /// The same for many tables at once, none of which has a schema in the log.
  base::Result<> publish_first(std::vector<schemas::TableSchema> schemas);

  /// Call at the start with the version that a table's stream has reached. In Avro, its subjects may have been deleted.
  base::Result<> register_again(const schemas::TableSchema& reached);

  /// Writes an event, unless its partition had it at the start. Waits while the producer's queue is full. A
  /// format with keys of its own ignores `partition`, `key` and `links`.
  base::Result<> write(TableLog& table, int32_t partition, const schemas::TableSchema& shape, schemas::Event event,
                       std::string_view key, std::span<const schemas::Header> links = {});
  /// Writes a record that is no event to the first partition, unless that had it at the start.
  base::Result<> write_plain(TableLog& log, schemas::Stamp stamp, std::string_view key, std::string_view value);
  /// Writes a record to a routed topic, unless its partition had it at the start. `event` has its stamp and
  /// transaction. The stamp's schema version stands for the settings that chose the partition: what was written under
  /// others may be in another partition, so it counts for nothing.
  base::Result<> write_routed(TableLog& log, const schemas::Event& event, schemas::Record record);
  /// Writes a truncate to each partition.
  base::Result<> write_to_all(TableLog& table, const schemas::TableSchema& shape, schemas::Event event);
  /// Whether the previous epoch already copied this row into the log. `key` is its key in Waltide's format. It is true
  /// only once for each row.
  bool take_copied(TableLog& table, const schemas::TableSchema& shape, schemas::Row row, const std::string& key);
  void set_table_state(const TableLog& table, stream::TableMark state) {
    mark_tracker_->set_table_state(table.topic, std::move(state));
  }

  /// Has the events that were written since it was last taken from, if the source writes boundaries.
  [[nodiscard]] TransactionTally& tally() { return tally_; }
  [[nodiscard]] const std::string& database() const { return database_; }

  /// The position of a change.
  [[nodiscard]] schemas::Position position(schemas::Lsn commit_lsn, uint64_t ordinal) const;
  /// The next position for what a copy writes once every transaction before `lsn` has been written.
  schemas::Position next_copy_position(schemas::Lsn lsn);

  /// Whether a stream that has reached `lsn` is past all that the partitions had at the start. Until then they hold
  /// later transactions in part, so there can be neither a mark nor a copy.
  [[nodiscard]] bool has_replayed(schemas::Lsn lsn) const { return lsn > replay_end_; }

  /// Asks for a commit mark. Every transaction before `lsn` must have been written, and no part of another.
  void seal(schemas::Lsn lsn, base::Json source_state = {});
  /// Processes delivery reports, waiting up to `timeout` for one, and writes the marks that are ready, for at most the
  /// first `max_spans` sealed spans.
  base::Result<> pump(base::Millis timeout = {}, uint64_t max_spans = UINT64_MAX);
  /// Readable when pump() has something to do.
  [[nodiscard]] int wake_descriptor() const { return wake_.get(); }

  [[nodiscard]] bool has_unsealed() const { return !mark_tracker_->open_span_is_empty(); }
  [[nodiscard]] uint64_t sealed_spans() const { return mark_tracker_->sealed_spans(); }
  [[nodiscard]] uint64_t durable_spans() const { return durable_spans_; }
  /// The database may forget everything before this.
  [[nodiscard]] schemas::Lsn durable_lsn() const { return durable_lsn_; }
  /// The offset of the mark that has durable_lsn(). Negative if there is none.
  [[nodiscard]] int64_t durable_mark() const { return durable_mark_; }
  [[nodiscard]] schemas::Epoch epoch() const { return epoch_; }
  /// By topic.
  [[nodiscard]] const std::map<std::string, TableLog>& tables() const { return tables_; }
  /// How many events were written since the last call.
  uint64_t take_event_count() { return std::exchange(events_, 0); }

  /// Deletes the marks that only cover events past their retention time.
  base::Result<> trim_marks();

 private:
  class TableOutput;

  LogWriter(stream::Client client, SourceSpec spec, std::stop_token stop)
      : spec_(std::move(spec)), stop_(std::move(stop)), client_(std::move(client)) {}

  TableLog& register_log(const std::string& topic, Tail tail, std::vector<int64_t> starts = {});
  /// Creates the topic of schema changes if it is missing. Gives that and the side topics, as read_tails() takes them.
  base::Result<std::vector<schemas::TableSchema>> other_topics();
  /// Those that earlier epochs have listed, and that nobody has deleted since.
  base::Result<std::vector<schemas::TableSchema>> routed_topics();
  base::Result<> place(schemas::TableSchema& schema, VersionUse use);
  base::Result<schemas::TableEncoder*> encoder_of(TableLog& table, const schemas::TableSchema& shape);
  base::Result<> write_record(TableLog& table, const schemas::Stamp& stamp, schemas::Record record);
  base::Result<> send(stream::Producer::Topic topic, const schemas::Record& record, uintptr_t tag);
  base::Result<> poll(base::Millis timeout);
  void delivered(uintptr_t tag, int64_t offset);

  const SourceSpec spec_;
  const std::stop_token stop_;
  const stream::Client client_;
  base::Descriptor wake_;  ///< An eventfd, which the producer signals.
  std::optional<stream::SchemaStore> schemas_;
  std::optional<stream::ControlLog> control_;
  std::shared_ptr<schemas::registry::SchemaRegistry> registry_;  ///< Null unless the source writes Avro.
  std::unique_ptr<stream::Producer> producer_;
  stream::Producer::Topic marks_topic_ = nullptr;

  stream::MarkState recovered_;
  std::string database_;
  std::string log_id_;
  std::set<std::string> routed_;  ///< Between claim() and begin().
  TransactionTally tally_;
  schemas::Epoch epoch_;
  uint32_t generation_ = 0;
  schemas::Lsn replay_end_;
  uint64_t copied_ = 0;
  std::map<std::string, Tail> tails_;  ///< Between claim() and begin().
  std::map<std::string, TableLog> tables_;
  std::optional<MarkTracker> mark_tracker_;

  int64_t marks_end_ = 0;  ///< Where our next mark must land.
  bool deposed_ = false;
  std::optional<MarkTracker::Ready> mark_in_flight_;
  uint64_t durable_spans_ = 0;
  schemas::Lsn durable_lsn_;
  int64_t durable_mark_ = -1;

  uint64_t undelivered_ = 0;
  base::Instant last_progress_;
  base::Instant large_record_due_;  ///< Until then, a lack of deliveries may only mean that one is on its way.
  uint64_t events_ = 0;
  uint64_t records_ = 0;
  std::string value_;
  std::string position_text_;
  std::string meta_text_;
  std::vector<schemas::Header> headers_;
  std::vector<schemas::Header> routed_headers_;
};

}  // namespace connectors
