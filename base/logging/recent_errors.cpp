#include "base/logging/recent_errors.h"

#include <map>
#include <set>

namespace base {

RecentErrors merge_recent_errors(const RecentErrors& first, const RecentErrors& second) {
  constexpr size_t kMost = 10;
  std::multimap<int64_t, const RecentError*, std::greater<>> by_time;
  for (const RecentErrors* list : {&second, &first}) {
    for (const RecentError& error : *list) by_time.emplace(error.time_ms, &error);
  }
  RecentErrors merged;
  std::set<std::string_view> messages;
  for (const auto& [time_ms, error] : by_time) {
    if (messages.size() < kMost && messages.insert(error->message).second) merged.push_back(*error);
  }
  return merged;
}

}  // namespace base
