#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/api/topics/record_json.h"
#include "schemas/formats/registry.h"

namespace app {

/// Tells a table's events from a topic's other records, and decodes them. A record counts as an event only in a table's
/// topic and with its source's headers, never by the look of its value. For one thread.
class RecordDecoder {
 public:
  RecordDecoder(stream::Client client, std::string topic) : client_(std::move(client)), topic_(std::move(topic)) {}

  /// record_json(), with the `change` that the record holds, or a `change_error` if that cannot be read.
  base::Result<base::Json> show(const stream::ConsumerRecord& record, Extent extent);

 private:
  base::Result<base::Json> change_of(const stream::ConsumerRecord& record, Extent extent);

  stream::Client client_;
  std::string topic_;
  /// Newest first. They are looked up for the first event, since most reads of a live list find no record at all.
  std::optional<std::vector<schemas::TableSchema>> versions_;
  schemas::AnyFormatDecoder decoder_;
  base::Arena arena_;
};

}  // namespace app
