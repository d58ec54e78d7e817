#pragma once

#include "schemas/format.h"
#include "schemas/formats/debezium/connect_schema.h"

/// Debezium's events as Confluent's Avro converter writes them. The schemas are translations of Kafka Connect's.
///
/// They differ from that converter's in two ways. Every column of a row is optional, since the log can hold a NULL from
/// before a NOT NULL, and since the format itself has null for what it cannot write. And no column has a default but
/// null, since Connect's sinks would write that in the place of a NULL.
namespace schemas::debezium {

base::Result<AvroSchemas> table_avro_schemas(const TableSchema& table, const Format& format);
/// For logical messages or boundaries.
AvroSchemas to_avro_schemas(const RecordSchemas& schemas);

/// As FormatKind::make_avro_reader().
base::Result<std::unique_ptr<AvroEventReader>> make_avro_reader(const TableSchema& table);

}  // namespace schemas::debezium
