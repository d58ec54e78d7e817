#pragma once

#include "schemas/avro/from_json.h"
#include "schemas/table.h"

namespace schemas::avro {

/// A schema that is in a registry, parsed.
struct IdentifiedSchema {
  int32_t id = 0;
  Schema schema;

  static base::Result<IdentifiedSchema> parse(const RegisteredSchema& registered);
};

/// The columns that a table's records have in their keys, if they have keys.
std::vector<size_t> key_columns(const TableSchema& table);

/// Turns the JSON of one topic's keys and values into framed Avro. For one thread.
class RecordConverter {
 public:
  /// The members of a key are called `key_labels`, or else as the fields of its schema.
  static base::Result<RecordConverter> make(const AvroEncoding& encoding, std::vector<std::string> key_labels = {});

  /// Uses the first of the key's schemas that holds it, so that a key keeps its bytes when its column is widened.
  base::Result<> convert_key(std::string_view json, std::string& out) const;
  base::Result<> convert_value(std::string_view json, std::string& out) const;

 private:
  explicit RecordConverter(IdentifiedSchema value) : value_(std::move(value)) {}

  IdentifiedSchema value_;
  std::vector<IdentifiedSchema> keys_;
  std::vector<std::string> key_labels_;
};

/// The converter that the tables of one thread share, since its buffers grow with the largest row.
JsonConverter& shared_json_converter();

}  // namespace schemas::avro
