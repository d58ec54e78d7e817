#include "schemas/formats/avro/record_converter.h"

#include "schemas/avro/binary.h"

namespace schemas::avro {

base::Result<IdentifiedSchema> IdentifiedSchema::parse(const RegisteredSchema& registered) {
  base::Result<Schema> schema = Schema::parse(registered.text, Strictness::kLenient);
  if (!schema) return base::within(schema.error(), "Avro schema {}", registered.id);
  return IdentifiedSchema{registered.id, *std::move(schema)};
}

std::vector<size_t> key_columns(const TableSchema& table) {
  return table.record_key.empty() ? table.identity() : table.record_key;
}

base::Result<RecordConverter> RecordConverter::make(const AvroEncoding& encoding, std::vector<std::string> key_labels) {
  WT_ASSIGN(IdentifiedSchema value, IdentifiedSchema::parse(encoding.value));
  RecordConverter converter(std::move(value));
  for (const RegisteredSchema& registered : encoding.keys) {
    WT_ASSIGN(IdentifiedSchema key, IdentifiedSchema::parse(registered));
    converter.keys_.push_back(std::move(key));
  }
  if (key_labels.empty() && !converter.keys_.empty()) {
    for (const Field& field : converter.keys_.front().schema.root().fields) key_labels.push_back(field.name);
  }
  converter.key_labels_ = std::move(key_labels);
  return converter;
}

base::Result<> RecordConverter::convert_key(std::string_view json, std::string& out) const {
  base::Result<> converted;
  for (const IdentifiedSchema& key : keys_) {
    out.clear();
    append_frame(out, key.id);
    converted = shared_json_converter().append_key(out, key.schema.root(), json, key_labels_);
    if (converted) return {};
  }
  return converted ? base::fail("the key has no Avro schema") : converted;
}

base::Result<> RecordConverter::convert_value(std::string_view json, std::string& out) const {
  out.clear();
  append_frame(out, value_.id);
  return shared_json_converter().append(out, value_.schema.root(), json);
}

JsonConverter& shared_json_converter() {
  thread_local JsonConverter converter;
  return converter;
}

}  // namespace schemas::avro
