#pragma once

#include <optional>
#include <string>

#include "schemas/avro/schema.h"

namespace schemas::avro {

/// Why `reader` cannot read some data that was written with `writer`, or nothing if it can read all.
///
/// It goes by the specification's rules of schema resolution. It also tells of logical types under which the same
/// number means something else: a decimal with another scale, or a time in another unit.
std::optional<std::string> why_unreadable(const Schema& reader, const Schema& writer);

}  // namespace schemas::avro
