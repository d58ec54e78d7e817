#include "app/pipeline/time_zone.h"

#include <cctz/time_zone.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <ctime>
#include <utility>

#include "base/text/text.h"

namespace app {
namespace {

constexpr size_t kLongestZoneName = 64;

/// cctz takes a name for a file's path, so one from a request must not lead out of the tz database.
bool is_zone_name(std::string_view name) {
  const auto allowed = [](unsigned char each) {
    return std::isalnum(each) != 0 || std::string_view("/_+-").contains(static_cast<char>(each));
  };
  return !name.empty() && name.size() <= kLongestZoneName && name.front() >= 'A' && name.front() <= 'Z' &&
         std::ranges::all_of(name, allowed);
}

}  // namespace

TimeZone::TimeZone(std::string name, OffsetAt offset_at) : name_(std::move(name)), offset_at_(std::move(offset_at)) {}

// libc follows a rule in TZ, such as CET-1CEST, where cctz would fall back to UTC.
TimeZone TimeZone::local() {
  ::tzset();
  return {"the local zone", [](std::time_t unix_time) -> int64_t {
            std::tm fields{};
            ::localtime_r(&unix_time, &fields);
            return fields.tm_gmtoff;
          }};
}

base::Result<TimeZone> TimeZone::named(std::string_view name) {
  cctz::time_zone zone;
  if (!is_zone_name(name) || !cctz::load_time_zone(std::string(name), &zone)) {
    return base::bad_usage("the node knows no time zone '{}'", base::abbreviate(name, kLongestZoneName))
        .fix("write the time with its offset, as in 2025-03-01 12:00+01:00, or update the node's tzdata package");
  }
  return TimeZone(std::string(name), [zone](int64_t unix_time) -> int64_t {
    return zone.lookup(std::chrono::sys_seconds(std::chrono::seconds(unix_time))).offset;
  });
}

int64_t TimeZone::offset_ms_at(int64_t unix_ms) const { return offset_at_(unix_ms / 1000) * 1000; }

std::vector<int64_t> TimeZone::moments_at(int64_t clock_ms) const {
  // No zone is a day away from UTC, so these are the offsets before and after any change near that time.
  constexpr int64_t kDayMs = 86'400'000;
  std::vector<int64_t> moments;
  for (const int64_t near : {clock_ms - kDayMs, clock_ms + kDayMs}) {
    const int64_t moment = clock_ms - offset_ms_at(near);
    const bool is_new = moments.empty() || moments.back() != moment;
    if (is_new && moment + offset_ms_at(moment) == clock_ms) moments.push_back(moment);
  }
  return moments;
}

}  // namespace app
