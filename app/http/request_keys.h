#pragma once

#include <string>
#include <vector>

#include "base/text/json.h"

namespace app {

/// Refuses a request that has any other key, or anything but true, false or null for one of the `switches`.
base::Result<> expect_keys(const base::Json& request, std::vector<std::string> keys,
                           const std::vector<std::string>& switches = {});

}  // namespace app
