#pragma once

#include "base/arena.h"
#include "schemas/event.h"

namespace schemas {

/// Reads an event exactly as EventEncoder spells it, several times as fast as a JSON parser. It stops after the rows.
/// Nothing if a value is an array, bytes or a string with an escape, or if the text is spelled in any other way.
std::optional<DecodedEvent> read_plain_event(std::string_view value, const TableSchema& schema, base::Arena& arena);

}  // namespace schemas
