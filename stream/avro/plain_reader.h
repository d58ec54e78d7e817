#pragma once

#include <map>

#include "schemas/avro/binary.h"
#include "schemas/avro/schema.h"
#include "stream/avro/registry_client.h"

namespace stream {

enum class RecordPart { kKey, kValue };

/// Reads the Avro that any producer has written in Confluent's framing, with the schemas that a registry has for it.
/// For one thread.
class PlainAvroReader {
 public:
  PlainAvroReader(Client client, RegistryAddress address) : client_(std::move(client)), address_(std::move(address)) {}

  /// `bytes` must have a frame. Decimals become numbers, and dates and times ISO 8601. An error is transient if the
  /// registry cannot be asked, whatever the reason, and otherwise permanent and about this record.
  base::Result<std::string> to_json(std::string_view topic, RecordPart part, std::string_view bytes);

 private:
  base::Result<schemas::avro::Schema> fetch(const std::string& subject, std::string_view topic, int32_t id);
  /// Whether one of the subjects that Confluent's serializers would use exists.
  base::Result<bool> has_subject(const std::string& subject, std::string_view topic, const std::string& record);

  const Client client_;
  const RegistryAddress address_;
  std::shared_ptr<schemas::registry::SchemaRegistry> registry_;               ///< Null until it is needed.
  std::map<std::pair<std::string, int32_t>, schemas::avro::Schema> schemas_;  ///< By subject and id.
  /// Why the registry could not be asked. It stands for a moment, so that a page of records waits only once.
  std::optional<base::Error> fault_;
  base::Instant fault_until_;
};

}  // namespace stream
