#pragma once

#include "base/result.h"
#include "schemas/converter.h"
#include "schemas/table.h"

namespace connectors {

/// A topic's name with columns in it, as in outbox.event.{{ aggregatetype }}.
struct TopicTemplate {
  std::vector<std::string> literals;  ///< Before, between and after the columns.
  std::vector<std::string> columns;

  static base::Result<TopicTemplate> parse(std::string_view text);
  /// With a * for each column.
  [[nodiscard]] std::string pattern() const;
};

/// A table whose inserts are events that an application has made. The defaults are those of Debezium's router.
struct OutboxSpec {
  std::string table;  ///< As schema.table.
  std::string id = "id";
  std::string key = "aggregateid";
  std::string payload = "payload";
  TopicTemplate topic = {{"outbox.event.", ""}, {"aggregatetype"}};
  std::vector<std::pair<std::string, std::string>> headers;  ///< Each a name and a column.
  schemas::Converter key_converter = schemas::Converter::kString;
  schemas::Converter value_converter = schemas::Converter::kString;
  /// Rows name the topics, so a mistake in an application could otherwise make one for each row.
  int64_t max_topics = 100;

  /// Fails if the table lacks a column that these settings name.
  base::Result<> check(const schemas::TableSchema& shape) const;
};

}  // namespace connectors
