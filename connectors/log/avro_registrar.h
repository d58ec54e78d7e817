#pragma once

#include "connectors/source.h"
#include "schemas/avro/schema.h"
#include "schemas/registry/schema_registry.h"

namespace connectors {

/// Why a version is logged. The catalog is ahead of the stream, and a subject must get its schemas in the stream's
/// order.
enum class VersionUse { kToDescribe, kToWrite };

/// Gives a source's topics their Avro schemas, and registers those that are new. Both arguments must outlive it. For
/// one thread.
class AvroRegistrar {
 public:
  AvroRegistrar(const SourceSpec& spec, schemas::registry::SchemaRegistry& registry)
      : spec_(spec), registry_(registry) {}

  /// The value's id in a version that only describes a table. No record has such a version.
  static constexpr int32_t kUnregistered = -1;

  /// The first of `versions` that records can have, or null.
  static const schemas::TableSchema* first_registered(std::span<const schemas::TableSchema* const> versions);

  /// Fails if the registry is not the one that gave these registered versions their ids. It tries only a few of them.
  base::Result<> check_ids(std::span<const schemas::TableSchema* const> tables) const;

  /// Brings back a registered version's schemas if they were deleted. Fails if they do not get the ids that they had.
  base::Result<> register_again(const schemas::TableSchema& table) const;

  /// For a version that is about to be logged. `earlier` are its topic's versions, newest first. Without any,
  /// `last_key_id` is that of the records which the topic already has. It asks the registry only for what `earlier`
  /// lack.
  base::Result<schemas::AvroEncoding> table_encoding(const schemas::TableSchema& table,
                                                     std::span<const schemas::TableSchema* const> earlier,
                                                     std::optional<int32_t> last_key_id,
                                                     VersionUse use = VersionUse::kToWrite) const;

  /// For the topic of logical messages or of boundaries. `last_key_id` is that of the records which it already has.
  base::Result<schemas::AvroEncoding> routed_encoding(const std::string& topic, const schemas::AvroSchemas& wanted,
                                                      std::optional<int32_t> last_key_id) const;

 private:
  using Keys = std::vector<schemas::RegisteredSchema>;

  base::Result<> check_id(const schemas::TableSchema& table, const schemas::RegisteredSchema& logged) const;
  /// `suffix` is what follows the topic in the subject's name.
  base::Result<> register_again(const schemas::TableSchema& table, const char* suffix,
                                const schemas::RegisteredSchema& logged) const;
  base::Result<schemas::RegisteredSchema> register_as(const std::string& subject, std::string text) const;
  /// The schema that the topic's keys already have, if any. Fails if the source would write other keys.
  base::Result<Keys> keys_to_continue(const std::string& topic, const schemas::avro::Type& wanted,
                                      std::optional<int32_t> last_key_id) const;

  const SourceSpec& spec_;
  schemas::registry::SchemaRegistry& registry_;
};

}  // namespace connectors
