#include "schemas/formats/waltide/event_format.h"

#include "base/clock.h"
#include "schemas/formats/avro/table_encoder.h"
#include "schemas/formats/waltide/avro_event.h"
#include "schemas/formats/waltide/avro_schemas.h"
#include "schemas/formats/waltide/event_decoder.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "schemas/formats/waltide/source_encoder.h"

namespace schemas::waltide {
namespace {

/// A buffer that one large row grew past this is given back.
constexpr size_t kKeptBufferBytes = 4 << 20;

class Encoder final : public TableEncoder {
 public:
  Encoder(const TableSchema& table, std::string_view source, std::string_view database,
          std::optional<AvroEventWriter> avro = std::nullopt)
      : events_(table, source, database), avro_(std::move(avro)) {}

  base::Result<> encode(const Event& event, const Record& placed, RecordOutput& out) override {
    out.count(event);
    const TableSchema& table = events_.schema();
    if (table.record_key.empty() || event.stamp.op == Op::kTruncate) return write(event, placed, out);
    key_.clear();
    events_.append_record_key(key_, event.after ? *event.after : *event.before);
    return write(event, {partition_for(key_, table.partitions), key_, {}, placed.headers}, out);
  }

  [[nodiscard]] std::string record_key(Row /*row*/, const std::string& native_key) const override { return native_key; }

 private:
  base::Result<> write(const Event& event, const Record& placed, RecordOutput& out) {
    if (out.is_duplicate(event.stamp.position, placed.partition)) return {};
    std::string& value = out.buffer();
    value.clear();
    // What a copy writes has the time of writing as its commit time.
    const int64_t now_ms = event.stamp.position.from_copy() ? event.commit_ms : base::unix_ms();
    if (avro_) {
      WT_TRY(avro_->append(value, event, now_ms, events_));
    } else {
      events_.append_event(value, event, now_ms);
    }
    WT_TRY(out.write(event.stamp, {placed.partition, placed.key, value, placed.headers}));
    if (value.capacity() > kKeptBufferBytes) std::string().swap(value);
    return {};
  }

  EventEncoder events_;
  std::optional<AvroEventWriter> avro_;
  std::string key_;
};

class Decoder final : public FormatDecoder {
 public:
  base::Result<DecodedEvent> decode(std::string_view value, std::string_view /*supplement*/, const TableSchema& table,
                                    base::Arena& arena) override {
    return events_.decode(value, table, arena);
  }

 private:
  EventDecoder events_;
};

class WaltideFormat final : public EventFormat {
 public:
  WaltideFormat() : EventFormat(FormatTraits()) {}

  [[nodiscard]] const FormatKind& kind() const override { return format_kind(); }

  [[nodiscard]] std::unique_ptr<TableEncoder> make_encoder(const TableSchema& table, std::string_view source,
                                                           std::string_view database) const override {
    return std::make_unique<Encoder>(table, source, database);
  }
  [[nodiscard]] std::unique_ptr<SourceEncoder> make_source_encoder(std::string_view source,
                                                                   std::string_view database) const override {
    return waltide::make_source_encoder(source, database);
  }

  base::Result<AvroSchemas> avro_schemas(const TableSchema& table, std::string_view source) const override {
    return table_avro_schemas(table, source);
  }
  [[nodiscard]] AvroSchemas avro_message_schemas() const override { return message_avro_schemas(); }
  [[nodiscard]] AvroSchemas avro_boundary_schemas() const override { return boundary_avro_schemas(); }

  base::Result<std::unique_ptr<TableEncoder>> make_avro_encoder(const TableSchema& table, std::string_view source,
                                                                std::string_view database) const override {
    WT_ASSIGN(AvroEventWriter writer, AvroEventWriter::make(table, source, database));
    return avro::make_table_encoder(table, std::make_unique<Encoder>(table, source, database, std::move(writer)));
  }
};

class WaltideKind final : public FormatKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "waltide"; }

  base::Result<std::shared_ptr<const EventFormat>> read(const base::Setting& /*block*/, const std::string& /*source*/,
                                                        bool /*whole_rows*/) const override {
    return event_format();
  }

  [[nodiscard]] std::unique_ptr<FormatDecoder> make_decoder() const override { return std::make_unique<Decoder>(); }
  base::Result<std::unique_ptr<AvroEventReader>> make_avro_reader(const TableSchema& table) const override {
    return waltide::make_avro_reader(table);
  }
};

}  // namespace

const FormatKind& format_kind() {
  static const WaltideKind kKind;
  return kKind;
}

std::shared_ptr<const EventFormat> event_format() {
  static const auto kFormat = std::make_shared<const WaltideFormat>();
  return kFormat;
}

}  // namespace schemas::waltide
