#pragma once

#include <memory>

#include "schemas/format.h"

namespace schemas::debezium {

/// Reads a value together with its supplement, which has what the value leaves out or rounds.
std::unique_ptr<FormatDecoder> make_decoder();

}  // namespace schemas::debezium
