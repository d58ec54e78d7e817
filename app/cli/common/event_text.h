#pragma once

#include <string>
#include <string_view>

namespace app {

/// Formats a change event for people: a heading, and a line for each column that was added, removed or changed. Any
/// other record is returned as it is. Terminal control characters are escaped.
std::string event_text(std::string_view topic, std::string_view key, std::string_view value, bool coloured);

}  // namespace app
