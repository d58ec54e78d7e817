#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace app {

/// The zone in which someone reads the clock. Cheap to copy, and thread-safe.
class TimeZone {
 public:
  /// This process's own, which TZ or else the system sets.
  static TimeZone local();
  /// One of the tz database, such as Europe/Paris.
  static base::Result<TimeZone> named(std::string_view name);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// How far its clocks are ahead of UTC at a moment.
  [[nodiscard]] int64_t offset_ms_at(int64_t unix_ms) const;
  /// The moments at which its clocks show `clock_ms`, which counts from 1970 on those clocks. The earlier comes first.
  /// There is none where the clocks are put forward, and there are two where they are put back.
  [[nodiscard]] std::vector<int64_t> moments_at(int64_t clock_ms) const;

 private:
  /// Both are in seconds.
  using OffsetAt = std::function<int64_t(int64_t unix_time)>;

  TimeZone(std::string name, OffsetAt offset_at);

  std::string name_;
  OffsetAt offset_at_;
};

}  // namespace app
