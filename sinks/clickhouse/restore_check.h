#pragma once

#include <set>

#include "sinks/clickhouse/catalog.h"

namespace sinks::clickhouse {

/// Finds the copies that a restore may have put behind the sink's position: ClickHouse restores table by table.
///
/// For each copy that has rows, the state has a record with its table's UUID and the highest version written to it. No
/// merge removes that version, so a table without it has lost rows. A late insert could bring it back, so a table with
/// another UUID is not trusted at all.
class RestoreCheck {
 public:
  using Records = std::vector<std::pair<std::string, std::string>>;

  explicit RestoreCheck(Client& client) : client_(client) {}

  /// Leaves the core's records.
  static void erase_own(keyed::StateRecords& records);
  /// Starts over from its own among the records.
  base::Result<> adopt(const keyed::StateRecords& records);
  /// What has changed since the last call. It must be stored with the next position.
  Records take_changes();

  /// Fails if a copy lacks earlier writes, which new ones would conceal.
  base::Result<> before_write(std::span<const keyed::CopyWrites> batch);
  void after_write(const std::string& copy_id, uint64_t highest_version);

  /// Takes all of the owner's copies, and gives the ids of those that cannot be trusted. It reads a table only the
  /// first time.
  base::Result<std::set<std::string>> find_restored(std::span<const ListedCopy> listed);

 private:
  struct Written {
    std::string table_uuid;
    std::optional<uint64_t> highest_version;
    bool is_checked = false;
    bool is_restored = false;
  };
  /// The names of tables, by their copies' ids.
  using Tables = std::map<std::string, std::string>;

  /// The ids of those that lack their highest version.
  base::Result<std::set<std::string>> find_behind(const Tables& tables);

  Client& client_;
  std::map<std::string, Written> written_;  ///< By the copy's id.
  std::set<std::string> changed_;
};

}  // namespace sinks::clickhouse
