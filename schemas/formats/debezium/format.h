#pragma once

#include <string>

#include "schemas/table.h"

/// Events as Debezium's PostgreSQL connector writes them through Kafka Connect's JSON converter.
namespace schemas::debezium {

/// A key change is a delete, a tombstone and an insert. This is the insert's sub-index minus the delete's.
inline constexpr uint32_t kKeyChangeSpan = 2;

struct Format {
  /// The modes are in the order of Debezium's documentation, with the default first.
  enum class Decimals { kPrecise, kDouble, kString };
  enum class Times { kAdaptive, kAdaptiveTimeMicroseconds, kConnect, kIsoString, kMicroseconds, kNanoseconds };
  enum class Binaries { kBytes, kBase64, kBase64UrlSafe, kHex };
  enum class Intervals { kNumeric, kString };
  enum class Hstores { kJson, kMap };
  enum class Names { kAvro, kAvroUnicode };

  std::string topic_prefix;
  Decimals decimals = Decimals::kPrecise;
  Times times = Times::kAdaptive;
  Binaries binaries = Binaries::kBytes;
  Intervals intervals = Intervals::kNumeric;
  Hstores hstores = Hstores::kJson;
  bool unknown_types = false;  ///< A column of a type that Debezium does not know is written as bytes, not left out.
  bool key_schemas = false;
  bool value_schemas = false;
  bool tombstones = true;
  bool truncates = false;
  bool whole_rows = false;       ///< Values show all that the source knows of a row, and not only what the WAL has.
  bool continue_topics = false;  ///< Topics may hold Debezium's records already, and keep their settings.
  Names schema_names = Names::kAvro;  ///< In Avro, here and below.
  Names field_names = Names::kAvro;

  /// <prefix>.<schema>.<table>, with an underscore for what a topic's name cannot have. Two tables can get the same.
  [[nodiscard]] std::string topic_of(const TableName& table) const;

  bool operator==(const Format&) const = default;
};

}  // namespace schemas::debezium
