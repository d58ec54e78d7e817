#pragma once

#include "schemas/format.h"

namespace schemas::avro {

/// Puts a format's encoder behind one that writes its keys in Avro, and chooses their partitions by those bytes. It
/// converts a value too, unless `inner` has written that in Avro itself. `table` must have its `avro`, and outlive it.
base::Result<std::unique_ptr<TableEncoder>> make_table_encoder(const TableSchema& table,
                                                               std::unique_ptr<TableEncoder> inner);

}  // namespace schemas::avro
