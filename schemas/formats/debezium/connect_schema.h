#pragma once

#include "base/text/json.h"
#include "schemas/formats/debezium/fields.h"
#include "schemas/formats/debezium/format.h"
#include "schemas/formats/debezium/types.h"

/// The schemas that Kafka Connect's JSON converter puts beside a key or a value.
namespace schemas::debezium {

base::Json value_schema(const Type& type, const Format& format, bool optional);
base::Json key_schema(const TableSchema& table, const Format& format);
base::Json envelope_schema(const TableSchema& table, const Format& format);
/// That of one column, as a key or a value by itself.
base::Json field_schema(const Field& field, const Format& format);

struct RecordSchemas {
  base::Json key;
  base::Json value;
};
RecordSchemas message_schemas(const Format& format);
RecordSchemas boundary_schemas();

}  // namespace schemas::debezium
