#pragma once

#include <string>
#include <unordered_map>

namespace connectors::postgres {

/// The rows of a new table that readers have had an insert for, until its first copy ends. The copy sends an insert for
/// each of the others. After a restart, or past a limit, it knows only some of them, and a row can come twice. No I/O.
class FirstRows {
 public:
  /// Call before the table's first event.
  void begin() { *this = {}, knows_all_ = true; }

  [[nodiscard]] bool is_known_to_lack(const std::string& key) const { return knows_all_ && !keys_.contains(key); }

  void add(const std::string& key) {
    knows_all_ = knows_all_ && keys_.size() < kMaxKeys;
    if (keys_.size() < kMaxKeys) ++keys_[key];
  }

  /// False if it has no row with that key. A table without a key can have several.
  bool remove(const std::string& key) {
    const auto found = keys_.find(key);
    if (found == keys_.end()) return false;
    if (--found->second == 0) keys_.erase(found);
    return true;
  }

 private:
  static constexpr size_t kMaxKeys = 200000;

  std::unordered_map<std::string, int64_t> keys_;
  bool knows_all_ = false;
};

}  // namespace connectors::postgres
