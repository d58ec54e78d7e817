#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sinks/kind.h"

namespace sinks {

/// Every kind of sink, in the order in which messages list them. It must not change once a pipeline has been read.
std::vector<const Kind*>& registered_kinds();

/// Null if there is none of that name, as when a newer release has stored it.
const Kind* find_kind(std::string_view name);

/// The titles of the kinds that pass `test`, as in "A or B".
std::string kind_titles(bool (*test)(const Kind&));

}  // namespace sinks
