#include "schemas/formats/debezium/event_format.h"

#include <chrono>

#include "schemas/formats/avro/table_encoder.h"
#include "schemas/formats/debezium/avro.h"
#include "schemas/formats/debezium/decoder.h"
#include "schemas/formats/debezium/encoder.h"
#include "schemas/formats/debezium/keys.h"
#include "schemas/formats/debezium/source_encoder.h"

namespace schemas::debezium {
namespace {

FormatTraits traits_of(const Format& settings) {
  FormatTraits traits{
      .topic_prefix = settings.topic_prefix,
      .data_lost = "NaN, the parts of an interval and whole columns of some types",
      .predecessor = settings.continue_topics ? "Debezium" : "",
      .foreign_topic_fix =
          "set continue_topics to go on after a Debezium that has stopped, or choose another topic.prefix",
      .splits_key_changes = true,
      .needs_wal_rows = true,
      .row_store_follows_sinks = true};
  if (!settings.truncates) {
    traits.skipped_truncates = {"skipped.operations is t", "add `skipped.operations: none` to its `debezium:` block"};
  }
  return traits;
}

class DebeziumTableEncoder final : public TableEncoder {
 public:
  DebeziumTableEncoder(const TableSchema& table, const Format& settings, std::string_view source,
                       std::string_view database)
      : encoder_(table, settings, source, database) {}

  base::Result<> encode(const Event& event, const Record& /*placed*/, RecordOutput& out) override {
    const auto now = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch());
    return encoder_.encode(
        event, now.count(), [&out](const Stamp& stamp, const Record& record) { return out.write(stamp, record); },
        [&out](const Event& each) { return out.count(each); });
  }

  [[nodiscard]] std::string record_key(Row row, const std::string& /*native_key*/) const override {
    return encoder_.key_of(row);
  }

 private:
  Encoder encoder_;
};

class DebeziumKind final : public FormatKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "debezium"; }
  [[nodiscard]] base::Json block_schema() const override { return settings_schema(); }

  base::Result<std::shared_ptr<const EventFormat>> read(const base::Setting& block, const std::string& source,
                                                        bool whole_rows) const override {
    WT_ASSIGN(Format settings, read_settings(block, source));
    settings.whole_rows = whole_rows;
    return std::make_shared<const DebeziumFormat>(std::move(settings));
  }

  [[nodiscard]] std::unique_ptr<FormatDecoder> make_decoder() const override { return debezium::make_decoder(); }
  base::Result<std::unique_ptr<AvroEventReader>> make_avro_reader(const TableSchema& table) const override {
    return debezium::make_avro_reader(table);
  }
  base::Result<> check_encoding(const base::Setting& block, bool writes_avro) const override {
    return debezium::check_encoding(block, writes_avro);
  }
  [[nodiscard]] bool has_supplement() const override { return true; }
  [[nodiscard]] uint32_t key_change_span() const override { return kKeyChangeSpan; }
};

}  // namespace

const FormatKind& format_kind() {
  static const DebeziumKind kKind;
  return kKind;
}

DebeziumFormat::DebeziumFormat(Format settings) : EventFormat(traits_of(settings)), settings_(std::move(settings)) {}

std::optional<std::string> DebeziumFormat::topic_of(const TableName& table) const { return settings_.topic_of(table); }

void DebeziumFormat::mark_schema(TableSchema& schema, const TableSchema* earlier) const {
  schema.format = {std::string(kind().name()), key_record(schema, settings_, earlier)};
}

base::Result<> DebeziumFormat::check_logged(const TableSchema& table) const {
  if (table.topic != settings_.topic_of(table.name)) {
    return base::fail("table {} has topic {}, so topic.prefix cannot change", table.name.text(), table.topic);
  }
  if (keeps_keys(table, settings_)) return {};
  return base::fail(
      "a setting under `debezium:` has changed how the keys of topic {} are written, which would move rows to other "
      "partitions",
      table.topic);
}

std::unique_ptr<TableEncoder> DebeziumFormat::make_encoder(const TableSchema& table, std::string_view source,
                                                           std::string_view database) const {
  return std::make_unique<DebeziumTableEncoder>(table, settings_, source, database);
}

std::unique_ptr<SourceEncoder> DebeziumFormat::make_source_encoder(std::string_view /*source*/,
                                                                   std::string_view database) const {
  return debezium::make_source_encoder(settings_, database);
}

base::Result<AvroSchemas> DebeziumFormat::avro_schemas(const TableSchema& table, std::string_view /*source*/) const {
  return table_avro_schemas(table, settings_);
}

AvroSchemas DebeziumFormat::avro_message_schemas() const { return to_avro_schemas(message_schemas(settings_)); }

AvroSchemas DebeziumFormat::avro_boundary_schemas() const { return to_avro_schemas(boundary_schemas()); }

base::Result<std::unique_ptr<TableEncoder>> DebeziumFormat::make_avro_encoder(const TableSchema& table,
                                                                              std::string_view source,
                                                                              std::string_view database) const {
  return avro::make_table_encoder(table, make_encoder(table, source, database));
}

}  // namespace schemas::debezium
