#pragma once

#include <string>

#include "base/result.h"

namespace app {

/// Prints the pipeline file for the Debezium connector whose JSON is in `file`, and logs what it cannot translate.
base::Result<> init_from_debezium(const std::string& file);

}  // namespace app
