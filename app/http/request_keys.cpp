#include "app/http/request_keys.h"

#include <algorithm>

#include "base/text/spelling.h"
#include "base/text/text.h"

namespace app {

base::Result<> expect_keys(const base::Json& request, std::vector<std::string> keys,
                           const std::vector<std::string>& switches) {
  constexpr size_t kShownBytes = 60;
  keys.insert(keys.end(), switches.begin(), switches.end());
  for (const std::string& key : request.keys()) {
    if (std::ranges::count(keys, key) > 0) continue;
    const std::string shown = base::abbreviate(key, kShownBytes);
    return base::bad_usage("the request has an unknown key '{}'", shown).fix("{}", base::spelling_advice(shown, keys));
  }
  for (const std::string& key : switches) {
    if (!request[key].is_null() && request[key].type() != base::Json::Type::kBool)
      return base::bad_usage("'{}' must be true or false", key);
  }
  return {};
}

}  // namespace app
