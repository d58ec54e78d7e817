#include "base/logging/recent_errors.h"

#include <map>
#include <set>

namespace base {

Json merge_recent_errors(const Json& first, const Json& second) {
  constexpr size_t kMost = 10;
  std::multimap<int64_t, const Json*, std::greater<>> by_time;
  for (const Json* list : {&second, &first}) {
    for (const Json& error : list->items()) by_time.emplace(error["time_ms"].integer(), &error);
  }
  Json merged = Json::array();
  std::set<std::string_view> messages;
  for (const auto& [time_ms, error] : by_time) {
    if (messages.size() < kMost && messages.insert((*error)["message"].text()).second) merged.push(*error);
  }
  return merged;
}

}  // namespace base
