#pragma once

#include <algorithm>
#include <set>

#include "stream/client/types.h"

namespace sinks::hook {

/// The events of one partition that were not sent, because they lack a value that `becomes` depends on. No I/O.
struct UndecidedEvents {
  static constexpr size_t kMaxKeyBytes = 32 << 10;

  std::string table;
  int64_t from_ms = INT64_MAX;
  int64_t to_ms = 0;
  std::set<std::string> keys;
  size_t key_bytes = 0;
  bool has_more_keys = false;
  bool lacks_column = false;  ///< Some are of a version of the table that has no column which a rule names.

  void add_time(int64_t unix_ms) {
    from_ms = std::min(from_ms, unix_ms);
    to_ms = std::max(to_ms, unix_ms);
  }

  void add_key(const std::string& key) {
    if (keys.contains(key)) return;
    has_more_keys = has_more_keys || key_bytes + key.size() > kMaxKeyBytes;
    if (key_bytes + key.size() <= kMaxKeyBytes) key_bytes += keys.insert(key).first->size();
  }
};

using UndecidedByPartition = std::map<stream::TopicPartition, UndecidedEvents>;

}  // namespace sinks::hook
