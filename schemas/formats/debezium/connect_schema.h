#pragma once

#include "base/text/json.h"
#include "schemas/formats/debezium/format.h"
#include "schemas/formats/debezium/types.h"

/// The schemas that Kafka Connect's JSON converter puts beside a key or a value.
namespace schemas::debezium {

base::Json value_schema(const Type& type, const Format& format, bool optional);
base::Json key_schema(const TableSchema& table, const Format& format);
base::Json envelope_schema(const TableSchema& table, const Format& format);

}  // namespace schemas::debezium
