#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

/// Changes the case of UTF-8 text as PostgreSQL does under the locale C.UTF-8: one character at a time, by Unicode's
/// simple mapping. The process's own locale does not count.
namespace rules {

/// Fails if the system lacks that locale. The other two may be called only once this has passed.
base::Result<> check_letter_case();

std::string lower_case(std::string_view text);
std::string upper_case(std::string_view text);

}  // namespace rules
