#pragma once

#include <string>

namespace base {

/// A length of time, rounded for people to read, as in "12 ms", "3.5 s", "40 s", "6 min" or "3 h".
std::string duration_text(double seconds);

}  // namespace base
