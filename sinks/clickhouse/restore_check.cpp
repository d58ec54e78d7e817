#include "sinks/clickhouse/restore_check.h"

#include "base/logging/log.h"
#include "base/text/text.h"
#include "sinks/clickhouse/quoting.h"
#include "sinks/clickhouse/table_layout.h"

namespace sinks::clickhouse {
namespace {

using base::Result;

constexpr std::string_view kWrittenPrefix = "clickhouse/written/";
constexpr size_t kTablesPerQuery = 50;

}  // namespace

void RestoreCheck::erase_own(keyed::StateRecords& records) {
  std::erase_if(records, [](const auto& record) { return record.first.starts_with(kWrittenPrefix); });
}

Result<> RestoreCheck::adopt(const keyed::StateRecords& records) {
  written_.clear();
  changed_.clear();
  for (const auto& [name, text] : records) {
    if (!name.starts_with(kWrittenPrefix)) continue;
    const std::vector<std::string_view> parts = base::split(text, ' ');
    const std::optional<uint64_t> version = parts.size() == 2 ? base::parse_number<uint64_t>(parts[1]) : std::nullopt;
    if (!version) {
      return base::fail("the sink's record {} in ClickHouse is damaged", name)
          .fix("delete the sink's rows from {}._waltide_state, and it builds its tables again", client_.database());
    }
    written_[name.substr(kWrittenPrefix.size())] = {std::string(parts[0]), version};
  }
  return {};
}

RestoreCheck::Records RestoreCheck::take_changes() {
  Records records;
  for (const std::string& id : std::exchange(changed_, {})) {
    const auto found = written_.find(id);
    const Written written = found == written_.end() ? Written() : found->second;
    records.emplace_back(
        std::string(kWrittenPrefix) + id,
        written.highest_version ? fmt::format("{} {}", written.table_uuid, *written.highest_version) : "");
  }
  return records;
}

Result<std::set<std::string>> RestoreCheck::find_behind(const Tables& tables) {
  std::set<std::string> behind;
  std::vector<std::string> selects;
  for (const auto& [id, table] : tables) {
    const std::optional<uint64_t> version = written_.at(id).highest_version;
    if (!version) continue;
    behind.insert(id);
    // The index on _version spares it all but the newest rows.
    selects.push_back(fmt::format("(SELECT {} FROM {} WHERE _version >= {} LIMIT 1)", quote_string(id),
                                  quote_table(client_.database(), table), *version));
  }
  for (auto next = selects.begin(); next != selects.end();) {
    const auto end = std::ranges::next(next, kTablesPerQuery, selects.end());
    WT_ASSIGN(const Client::Rows whole, client_.select(base::join(std::vector(next, end), " UNION ALL "), 1));
    for (const std::vector<std::string>& row : whole) behind.erase(row[0]);
    next = end;
  }
  return behind;
}

Result<> RestoreCheck::before_write(std::span<const keyed::CopyWrites> batch) {
  Tables tables;
  for (const keyed::CopyWrites& each : batch) {
    const std::string& id = each.copy->id;
    const std::string& table = tables[id] = StoredTable::name_of(each.copy->layout.place, id);
    if (written_.contains(id)) continue;
    WT_ASSIGN(const Client::Rows found,
              client_.select(fmt::format("SELECT toString(uuid) FROM system.tables WHERE database = {} AND name = {}",
                                         quote_string(client_.database()), quote_string(table)),
                             1));
    if (found.empty()) return base::transient("table {}.{} is gone from ClickHouse", client_.database(), table);
    written_[id] = {.table_uuid = found[0][0], .is_checked = true};
  }
  WT_ASSIGN(const std::set<std::string> behind, find_behind(tables));
  if (behind.empty()) return {};
  return base::transient("table {}.{} has lost rows, as by a restore", client_.database(), tables.at(*behind.begin()));
}

void RestoreCheck::after_write(const std::string& copy_id, uint64_t highest_version) {
  std::optional<uint64_t>& highest = written_.at(copy_id).highest_version;
  highest = std::max(highest.value_or(0), highest_version);
  changed_.insert(copy_id);
}

Result<std::set<std::string>> RestoreCheck::find_restored(std::span<const ListedCopy> listed) {
  std::set<std::string_view> present;
  Tables unchecked;
  for (const ListedCopy& each : listed) {
    present.insert(each.copy.id);
    const auto written = written_.find(each.copy.id);
    if (written != written_.end() && !written->second.is_checked)
      unchecked[each.copy.id] = StoredTable::name_of(each.copy.place, each.copy.id);
  }
  std::erase_if(written_, [&](const auto& entry) {
    if (present.contains(entry.first)) return false;
    changed_.insert(entry.first);
    return true;
  });
  WT_ASSIGN(const std::set<std::string> behind, find_behind(unchecked));

  std::set<std::string> restored;
  for (const auto& [copy, table_uuid] : listed) {
    Written& written = written_[copy.id];
    if (!written.highest_version) written.table_uuid = table_uuid;
    written.is_checked = true;
    if (!written.is_restored && (behind.contains(copy.id) || written.table_uuid != table_uuid)) {
      written.is_restored = true;
      base::log_warn("ClickHouse's table behind {}.{} was restored or has lost rows, so the sink will replace it",
                     client_.database(), copy.place);
    }
    if (written.is_restored) restored.insert(copy.id);
  }
  return restored;
}

}  // namespace sinks::clickhouse
