#pragma once

#include "schemas/format.h"

/// The Avro schemas of Waltide's own format. A value has the type that it has in JSON, so each is exact.
namespace schemas::waltide {

/// The fields of an envelope, in order. The lists of unknown columns come before the rows that they are about.
enum EnvelopeField : size_t { kId, kOp, kUnknownBefore, kUnchanged, kBefore, kAfter, kResync, kSource, kTime, kFields };

/// The branches of a column's union. Only an array has the last, for a value that is not a plain list.
enum ColumnBranch : size_t { kNullBranch, kValueBranch, kTextBranch };

base::Result<AvroSchemas> table_avro_schemas(const TableSchema& table, std::string_view source);
AvroSchemas message_avro_schemas();
AvroSchemas boundary_avro_schemas();

}  // namespace schemas::waltide
