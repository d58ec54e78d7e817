#pragma once

#include <map>
#include <memory>
#include <span>

#include "schemas/format.h"

namespace schemas {

/// Every event format. The first is the default.
std::span<const FormatKind* const> registered_formats();

/// The format of a source that names none.
std::shared_ptr<const EventFormat> default_format();

/// The format that a table's events are in. Fails if only a newer release has it.
base::Result<const FormatKind*> format_of(const TableSchema& table);

/// Reads an event in whichever format and encoding its table has. A `table` must outlive it. For one thread.
class AnyFormatDecoder {
 public:
  AnyFormatDecoder();
  ~AnyFormatDecoder();

  /// As FormatDecoder::decode(). The value may be one that json_value() gave, once it has been copied.
  base::Result<DecodedEvent> decode(std::string_view value, std::string_view supplement, const TableSchema& table,
                                    base::Arena& arena);

  /// A record's value as the format has it in JSON, which is the value itself unless that is in Avro. It lasts as long
  /// as `value`, and until the next call of this or of decode().
  base::Result<std::string_view> json_value(std::string_view value, const TableSchema& table) {
    return table.avro && value.starts_with('\0') ? convert_value(value, table) : value;
  }
  /// A record's key as JSON, to show and to tell keys apart. In Avro, its members keep their first names.
  base::Result<std::string> json_key(std::string_view key, const TableSchema& table);

 private:
  struct AvroVersion;

  base::Result<AvroVersion*> avro_version(const TableSchema& table);
  base::Result<std::string_view> convert_value(std::string_view value, const TableSchema& table);

  std::map<const FormatKind*, std::unique_ptr<FormatDecoder>> decoders_;
  std::map<const TableSchema*, std::unique_ptr<AvroVersion>> avro_versions_;
  std::string json_;
};

}  // namespace schemas
