#include "schemas/formats/registry.h"

#include <algorithm>
#include <array>

#include "schemas/avro/to_json.h"
#include "schemas/formats/avro/record_converter.h"
#include "schemas/formats/debezium/event_format.h"
#include "schemas/formats/waltide/event_format.h"

namespace schemas {

std::span<const FormatKind* const> registered_formats() {
  static const std::array kFormats = {
      &waltide::format_kind(),
      &debezium::format_kind(),
  };
  return kFormats;
}

std::shared_ptr<const EventFormat> default_format() { return waltide::event_format(); }

base::Result<const FormatKind*> format_of(const TableSchema& table) {
  if (table.format.name.empty()) return registered_formats().front();
  for (const FormatKind* kind : registered_formats()) {
    if (kind->name() == table.format.name) return kind;
  }
  return base::fail("topic {} has `format: {}`, which this release cannot read", table.topic, table.format.name)
      .fix("upgrade Waltide");
}

namespace {

/// A buffer that one large row grew past this is given back.
constexpr size_t kKeptJsonBytes = 4 << 20;

base::Failure foreign_avro(const TableSchema& table, std::string_view reason) {
  return base::fail("an event does not fit version {} of table {}: {}", table.version, table.name.text(), reason)
      .fix("let nothing else write to topic {}", table.topic);
}

}  // namespace

struct AnyFormatDecoder::AvroVersion {
  std::unique_ptr<AvroEventReader> values;
  std::vector<avro::IdentifiedSchema> keys;
};

AnyFormatDecoder::AnyFormatDecoder() = default;

AnyFormatDecoder::~AnyFormatDecoder() = default;

base::Result<AnyFormatDecoder::AvroVersion*> AnyFormatDecoder::avro_version(const TableSchema& table) {
  std::unique_ptr<AvroVersion>& known = avro_versions_[&table];
  if (known) return known.get();
  auto version = std::make_unique<AvroVersion>();
  WT_ASSIGN(const FormatKind* kind, format_of(table));
  WT_ASSIGN(version->values, kind->make_avro_reader(table));
  for (const RegisteredSchema& registered : table.avro->keys) {
    WT_ASSIGN(avro::IdentifiedSchema key, avro::IdentifiedSchema::parse(registered));
    version->keys.push_back(std::move(key));
  }
  return (known = std::move(version)).get();
}

base::Result<std::string_view> AnyFormatDecoder::convert_value(std::string_view value, const TableSchema& table) {
  if (avro::framed_id(value) != table.avro->value.id) return foreign_avro(table, "it has another Avro schema");
  WT_ASSIGN(AvroVersion* const version, avro_version(table));
  json_.capacity() > kKeptJsonBytes ? std::string().swap(json_) : json_.clear();
  const base::Result<> read = version->values->append_json(json_, value.substr(avro::kFrameBytes));
  if (!read) return foreign_avro(table, read.error().message);
  return std::string_view(json_);
}

base::Result<std::string> AnyFormatDecoder::json_key(std::string_view key, const TableSchema& table) {
  if (!table.avro || key.empty()) return std::string(key);
  WT_ASSIGN(const AvroVersion* version, avro_version(table));
  const auto found =
      std::ranges::find_if(version->keys, [&](const auto& each) { return avro::framed_id(key) == each.id; });
  if (found == version->keys.end()) return foreign_avro(table, "its key has another Avro schema");
  std::string json;
  const base::Result<> read = avro::append_json(json, found->schema.root(), key.substr(avro::kFrameBytes), {});
  if (!read) return foreign_avro(table, read.error().message);
  return json;
}

base::Result<DecodedEvent> AnyFormatDecoder::decode(std::string_view value, std::string_view supplement,
                                                    const TableSchema& table, base::Arena& arena) {
  WT_ASSIGN(const FormatKind* kind, format_of(table));
  std::unique_ptr<FormatDecoder>& decoder = decoders_[kind];
  if (!decoder) decoder = kind->make_decoder();
  WT_ASSIGN(const std::string_view json, json_value(value, table));
  return decoder->decode(json, supplement, table, arena);
}

}  // namespace schemas
