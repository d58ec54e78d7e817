#pragma once

#include <optional>
#include <string>

#include "base/text/json.h"
#include "schemas/table.h"

namespace sinks::keyed {

/// Text that PostgreSQL reads, for the JSON value of a key's column. Nothing if the value does not tell it.
std::optional<std::string> key_text(const schemas::Column& column, const base::Json& value);

}  // namespace sinks::keyed
