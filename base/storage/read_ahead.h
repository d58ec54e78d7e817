#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace base {

/// Notices reads that come in the order of their keys, as those of a bulk update do, and keeps the entries that they
/// will ask for next. Stepping to the next entry of a store costs a tenth of looking one up. No I/O.
class ReadAhead {
 public:
  /// Valid until the next call.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view key);
  /// Counts a key that find() did not have. True if the caller should now add() the entries from that key on.
  [[nodiscard]] bool wants_entries_from(std::string_view key);
  /// Whether it took the entry, and so may want the next.
  bool add(std::string_view key, std::string_view value);
  /// Forgets the entries, as it must when the store changes.
  void clear();

 private:
  static constexpr size_t kShortestRun = 8;
  static constexpr size_t kFewestEntries = 32;

  struct Entry {
    size_t start = 0;
    size_t key_size = 0;
    size_t value_size = 0;
  };

  [[nodiscard]] std::string_view key_of(const Entry& entry) const;

  std::string bytes_;
  std::vector<Entry> entries_;
  size_t next_ = 0;  ///< The entry after the last one found.
  size_t found_ = 0;
  size_t most_entries_ = kFewestEntries;

  std::string last_missed_;
  size_t run_ = 0;  ///< How many misses in a row had a higher key than the one before.
  size_t wanted_run_ = kShortestRun;
};

}  // namespace base
