#pragma once

#include "base/clock.h"
#include "sinks/keyed/copy.h"
#include "sinks/redis/key_template.h"

namespace sinks::redis {

enum class Mode { kSet, kInvalidate, kStream };
/// As a pipeline file has them, in the order of Mode.
inline const std::vector<std::string> kModeNames = {"set", "invalidate", "stream"};

/// What a copy's layout holds.
struct Settings {
  Mode mode = Mode::kSet;
  NamePattern pattern;     ///< A stream's has no columns.
  base::Millis expiry{0};  ///< Zero for none.
  int64_t max_length = 0;  ///< Of a stream. Zero for no limit.

  static Settings of(const keyed::Layout& layout);
  [[nodiscard]] keyed::Layout layout(const schemas::TableSchema& shape) const;

  /// Whether the name has every column of the table's key.
  [[nodiscard]] bool names_whole_key(const schemas::TableSchema& shape) const;
};

}  // namespace sinks::redis
