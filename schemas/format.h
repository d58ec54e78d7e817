#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/arena.h"
#include "base/config/setting.h"
#include "base/text/json.h"
#include "schemas/event.h"
#include "schemas/record.h"

/// All that sources and readers know of an event format. Each format is a folder in schemas/formats, and a line in
/// schemas/formats/registry.cpp.
namespace schemas {

/// An event's place among those of its transaction, from 1. Zero if they are not counted.
struct EventOrder {
  uint64_t in_transaction = 0;
  uint64_t in_table = 0;
};

/// How many events a transaction has of one table in one topic.
struct EventCount {
  std::string topic;
  TableName table;  ///< Empty for logical messages.
  uint64_t events = 0;
};

/// Receives the records that an event is encoded into.
class RecordOutput {
 public:
  virtual ~RecordOutput() = default;

  /// Whether the partition has this record from before a restart, so that there is no need to encode it.
  [[nodiscard]] virtual bool is_duplicate(const Position& position, int32_t partition) const = 0;
  /// Drops a duplicate. The record need only last for the call, and lacks the two headers that its stamp makes.
  virtual base::Result<> write(const Stamp& stamp, const Record& record) = 0;
  /// Call once for each event that consumers get, whether or not it is a duplicate.
  virtual EventOrder count(const Event& /*event*/) { return {}; }
  /// For a value to be built in. All tables share it.
  virtual std::string& buffer() = 0;
};

/// Writes the records of one version of one table. For one thread.
class TableEncoder {
 public:
  virtual ~TableEncoder() = default;

  /// `placed` has the key, partition and headers that the event gets in Waltide's own format, and no value. A format
  /// that builds its own keys ignores it.
  virtual base::Result<> encode(const Event& event, const Record& placed, RecordOutput& out) = 0;
  /// The key of a row's records, given the one that it has in Waltide's own format.
  [[nodiscard]] virtual std::string record_key(Row row, const std::string& native_key) const = 0;
};

/// Writes the records of a source that are of no table. An `event` gives the transaction and the position, and has no
/// rows. For one thread.
class SourceEncoder {
 public:
  struct Encoded {
    std::string key;
    std::string value;
  };

  virtual ~SourceEncoder() = default;

  /// `content` is any bytes.
  virtual Encoded message(const Event& event, EventOrder order, std::string_view id, std::string_view prefix,
                          std::string_view content) = 0;
  virtual Encoded begin(const Event& event, std::string_view id) = 0;
  virtual Encoded end(const Event& event, std::string_view id, std::span<const EventCount> counts) = 0;
  /// Those that the format adds to each of an outbox's records.
  [[nodiscard]] virtual std::span<const Header> headers() const { return {}; }
};

/// Reads events back. For one thread.
class FormatDecoder {
 public:
  virtual ~FormatDecoder() = default;

  /// Gives the rows as Waltide's own format would have them. `supplement` is the record's kSupplementHeader.
  virtual base::Result<DecodedEvent> decode(std::string_view value, std::string_view supplement,
                                            const TableSchema& table, base::Arena& arena) = 0;
};

/// Reads the Avro values of one version of one table. For one thread.
class AvroEventReader {
 public:
  virtual ~AvroEventReader() = default;

  /// Appends the JSON that the source would have written in their place. `bytes` are without their frame.
  virtual base::Result<> append_json(std::string& out, std::string_view bytes) = 0;
};

/// The Avro schemas that a format gives a topic.
struct AvroSchemas {
  base::Json key;  ///< Null if its records have no keys.
  base::Json value;
};

/// Where a source's format differs from Waltide's own.
struct FormatTraits {
  struct SkippedTruncates {
    std::string reason;  ///< The setting that causes it.
    std::string fix;
  };

  std::string topic_prefix;  ///< Empty if topics start with the source's name.
  std::string data_lost;     ///< Examples of what a value leaves out or rounds. Empty if it is exact.
  std::optional<SkippedTruncates> skipped_truncates;
  /// The product whose topics and slot the source continues, if any. Those topics keep their records and settings.
  std::string predecessor;
  /// What to do about a topic that holds someone else's records.
  std::string foreign_topic_fix = "delete the topic, or give the source another name";
  /// The encoder is given an update that changes the key as it is, and not as a delete and an insert.
  bool splits_key_changes = false;
  bool needs_wal_rows = false;  ///< The encoder uses the rows of an event's WalDetail.
  /// Unless `before` is given, only sinks have a use for the row store, so a source without sinks keeps none.
  bool row_store_follows_sinks = false;
};

class FormatKind;

/// A format with one source's settings. Immutable, and shared between threads.
class EventFormat {
 public:
  explicit EventFormat(FormatTraits traits) : traits_(std::move(traits)) {}
  virtual ~EventFormat() = default;

  [[nodiscard]] virtual const FormatKind& kind() const = 0;
  [[nodiscard]] const FormatTraits& traits() const { return traits_; }

  /// Nothing if the table's topic has the usual name.
  [[nodiscard]] virtual std::optional<std::string> topic_of(const TableName& /*table*/) const { return std::nullopt; }
  /// Sets the `format` of a version that is about to be logged. `earlier` is the table's last version, or null.
  virtual void mark_schema(TableSchema& /*schema*/, const TableSchema* /*earlier*/) const {}
  /// Fails if these settings are incompatible with how the table's earlier events were written in this format.
  virtual base::Result<> check_logged(const TableSchema& /*table*/) const { return {}; }

  /// `table` must have been through mark_schema(). It and the format must outlive the encoder.
  [[nodiscard]] virtual std::unique_ptr<TableEncoder> make_encoder(const TableSchema& table, std::string_view source,
                                                                   std::string_view database) const = 0;
  /// The format must outlive the encoder.
  [[nodiscard]] virtual std::unique_ptr<SourceEncoder> make_source_encoder(std::string_view source,
                                                                           std::string_view database) const = 0;

  /// Fails if two columns would have the same name.
  virtual base::Result<AvroSchemas> avro_schemas(const TableSchema& table, std::string_view source) const = 0;
  /// Each is for the JSON that the SourceEncoder writes.
  [[nodiscard]] virtual AvroSchemas avro_message_schemas() const = 0;
  [[nodiscard]] virtual AvroSchemas avro_boundary_schemas() const = 0;
  /// In the place of make_encoder(), for a table that has its `avro`.
  virtual base::Result<std::unique_ptr<TableEncoder>> make_avro_encoder(const TableSchema& table,
                                                                        std::string_view source,
                                                                        std::string_view database) const = 0;

 private:
  FormatTraits traits_;
};

/// A value of a source's `format`. It has no state, and lives as long as the process.
class FormatKind {
 public:
  virtual ~FormatKind() = default;

  /// It is stored, so it can never change. It is also the key of the block with the format's settings.
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// The `properties` of a JSON Schema with that one key. Null if the format has no settings.
  [[nodiscard]] virtual base::Json block_schema() const { return {}; }
  /// The block may be absent. `whole_rows` says that the source has been given `before: complete`.
  virtual base::Result<std::shared_ptr<const EventFormat>> read(const base::Setting& block, const std::string& source,
                                                                bool whole_rows) const = 0;
  /// Fails if the block has a setting that is only for the other encoding.
  virtual base::Result<> check_encoding(const base::Setting& /*block*/, bool /*writes_avro*/) const { return {}; }

  [[nodiscard]] virtual std::unique_ptr<FormatDecoder> make_decoder() const = 0;
  /// `table` must have its `avro`. The reader keeps no reference to it.
  virtual base::Result<std::unique_ptr<AvroEventReader>> make_avro_reader(const TableSchema& table) const = 0;
  /// Whether records have a kSupplementHeader.
  [[nodiscard]] virtual bool has_supplement() const { return false; }
  /// How far the sub-index of a key change's insert is past that of its delete.
  [[nodiscard]] virtual uint32_t key_change_span() const { return 1; }
};

}  // namespace schemas
