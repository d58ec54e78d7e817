#pragma once

#include "schemas/format.h"
#include "schemas/formats/debezium/format.h"

namespace schemas::debezium {

/// Writes logical messages and transaction boundaries as Debezium does. `format` must outlive it.
std::unique_ptr<SourceEncoder> make_source_encoder(const Format& format, std::string_view database);

}  // namespace schemas::debezium
