#include "app/api/table_choice.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "base/text/text.h"

namespace app {

base::Result<> TableChoice::expect(const std::vector<std::string>& chosen) const {
  constexpr size_t kNamesBytes = 300;
  if (!shown) return {};
  std::vector<std::string> changed;
  std::ranges::set_symmetric_difference(std::set(chosen.begin(), chosen.end()), std::set(shown->begin(), shown->end()),
                                        std::back_inserter(changed));
  if (changed.empty()) return {};
  return base::fail("nothing was done, since tables have come or gone since they were shown: {}",
                    base::abbreviate(base::join(changed, ", "), kNamesBytes))
      .fix("look at the tables again");
}

}  // namespace app
