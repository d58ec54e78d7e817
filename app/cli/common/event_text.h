#pragma once

#include <string>
#include <string_view>

namespace app {

/// A change event for a person to read: a heading, and a line for each column that came, went or changed. Any other
/// record is given as it is. Nothing in it can steer a terminal.
std::string event_text(std::string_view topic, std::string_view key, std::string_view value, bool coloured);

}  // namespace app
