#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/api/topics/record_json.h"
#include "schemas/formats/registry.h"
#include "stream/avro/plain_reader.h"

namespace app {

/// Tells a table's events from a topic's other records, and decodes them. A record counts as an event only in a table's
/// topic and with its source's headers, never by the look of its value. For one thread.
class RecordDecoder {
 public:
  /// `avro` must outlive it.
  RecordDecoder(stream::Client client, std::string topic, stream::PlainAvroReader& avro)
      : client_(std::move(client)), topic_(std::move(topic)), avro_(avro) {}

  /// record_json(), with the `change` that the record holds, or a `change_error` if that cannot be read. A key or a
  /// value in Avro is in `avro` too.
  base::Result<base::Json> show(const stream::ConsumerRecord& record, Extent extent);

 private:
  /// Sets `table` once it is known.
  base::Result<base::Json> change_of(const stream::ConsumerRecord& record, Extent extent,
                                     const schemas::TableSchema*& table);
  /// `table` is null unless the record is an event.
  void add_avro(base::Json& shown, const stream::ConsumerRecord& record, Extent extent,
                const schemas::TableSchema* table);
  base::Result<std::string> json_of(std::string_view bytes, stream::RecordPart part, const schemas::TableSchema* table);

  stream::Client client_;
  std::string topic_;
  stream::PlainAvroReader& avro_;
  /// Newest first. They are looked up for the first event, since most reads of a live list find no record at all.
  std::optional<std::vector<schemas::TableSchema>> versions_;
  schemas::AnyFormatDecoder decoder_;
  base::Arena arena_;
};

}  // namespace app
