#pragma once

#include "schemas/format.h"

namespace schemas::waltide {

/// Writes logical messages and transaction boundaries in Waltide's own format.
std::unique_ptr<SourceEncoder> make_source_encoder(std::string_view source, std::string_view database);

}  // namespace schemas::waltide
