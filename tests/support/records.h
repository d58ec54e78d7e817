#pragma once

#include "base/text/json.h"
#include "stream/client/client.h"

namespace support {

/// A record with its bytes as they are, and null told from empty.
struct RawRecord {
  using Bytes = std::optional<std::string>;

  int32_t partition = 0;
  Bytes key;
  Bytes value;
  std::map<std::string, Bytes> headers;

  [[nodiscard]] base::Json json() const { return base::Json::parse(value.value_or("")).value_or(base::Json()); }
};

/// All that a topic holds, each partition's records in order. Nothing if it does not exist.
std::vector<RawRecord> read_raw_topic(const std::string& brokers, const std::string& topic);

/// A record in Debezium's format, whoever wrote it.
struct DebeziumRecord {
  int32_t partition = 0;
  std::string key;
  base::Json value;                            ///< Null for a tombstone.
  std::map<std::string, std::string> headers;  ///< Debezium's, and waltide-position.

  /// The value without any schema around it.
  [[nodiscard]] const base::Json& envelope() const { return value.has("payload") ? value["payload"] : value; }
  /// Empty for a tombstone.
  [[nodiscard]] const std::string& op() const { return envelope()["op"].text(); }
};

/// All that a topic holds, a partition at a time. Nothing if it does not exist.
std::vector<DebeziumRecord> read_debezium_topic(const std::string& brokers, const std::string& topic);

}  // namespace support
