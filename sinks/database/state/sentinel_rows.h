#pragma once

#include "sinks/database/sql/table.h"

namespace sinks::database {

/// A few rows that the sink has written to a table and not deleted. If the target has none of them, someone has emptied
/// the table, however many rows it has gained since. No I/O.
///
/// A table that has no sentinel left samples some from the target. The event keys of sampled rows are unknown, so the
/// removal of any row invalidates them.
class SentinelRows {
 public:
  static constexpr size_t kSampleSize = 3;

  /// `key` is the event's.
  void written(std::string_view key, const Table& table, schemas::Row row);
  void removed(std::string_view key);
  void add_sampled(const Table& table, schemas::Row row);
  void clear();

  [[nodiscard]] bool empty() const { return active_.empty(); }
  [[nodiscard]] bool has_sampled() const;

  /// Rows with only the cells that tell them apart. They last until the next change.
  [[nodiscard]] std::vector<std::vector<schemas::Cell>> rows(const Table& table) const;
  /// Call when the target still has the sentinels. The table was not emptied, so the candidates can become sentinels.
  void confirm();

  [[nodiscard]] bool changed() const { return changed_; }
  /// Call as the transaction ends. Gives what to store with it, if anything has changed.
  std::optional<std::string> take_update();
  static SentinelRows decode(std::string_view text);

 private:
  struct Sentinel {
    std::string key;  ///< Empty if the row was sampled from the target.
    std::vector<std::optional<std::string>> cells;
  };

  static Sentinel sentinel_of(std::string_view key, const Table& table, schemas::Row row);

  std::vector<Sentinel> active_;
  std::vector<Sentinel> candidates_;
  uint64_t count_ = 0;
  bool fresh_ = false;  ///< The first one was written in this transaction.
  bool changed_ = false;
};

}  // namespace sinks::database
