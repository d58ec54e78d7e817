#include "broker/replication/found_logs.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "base/storage/stored.h"
#include "base/text/text.h"
#include "broker/log/discard.h"
#include "broker/log/recovery.h"

namespace broker {
namespace {

constexpr size_t kMaxNameBytesInFolder = 200;
constexpr char kIdSeparator = '@';
constexpr std::string_view kTornFile = "torn";
constexpr std::string_view kHeldFile = "held";
constexpr uint8_t kHeldVersion = 1;

std::optional<PartitionKey> key_of(std::string_view name) {
  const size_t at = name.rfind(kIdSeparator);
  const size_t dash = name.rfind('-', at);
  if (at == std::string_view::npos || dash == std::string_view::npos) return std::nullopt;
  const auto index = base::parse_number<int32_t>(name.substr(dash + 1, at - dash - 1));
  const auto topic = Uuid::parse(name.substr(at + 1));
  return index && topic ? std::optional(PartitionKey{*topic, *index}) : std::nullopt;
}

base::Result<FoundLog> find_log(base::Disk& disk, const std::string& folder, bool clustered, int64_t now_ms) {
  static const auto kDefaults = controller::TopicConfig::from({});
  const std::string marker = fmt::format("{}/{}", folder, kTornFile);
  const auto note_tear = [&]() -> base::Result<> {
    if (!clustered) return {};
    WT_TRY(disk.create(marker));
    return disk.sync_folder(folder);
  };
  base::Result<Log> log = recover_log(disk, folder, kDefaults, now_ms, note_tear);
  if (!log && !is_damage(log.error())) return base::Failure(log.error());
  return FoundLog{folder, std::move(log), clustered && disk.open(marker).has_value()};
}

/// The list only helps to detect lost logs, so the broker starts without it if it is missing or damaged.
std::vector<PartitionKey> load_held_logs(base::Disk& disk, const std::string& data_folder) {
  const std::string bytes = disk.read_whole(fmt::format("{}/{}", data_folder, kHeldFile)).value_or("");
  return base::decode_stored<std::vector<PartitionKey>>(kHeldVersion, bytes, kHeldFile)
      .value_or(std::vector<PartitionKey>());
}

}  // namespace

std::string log_folder(const std::string& data_folder, const controller::TopicInfo& topic, int32_t index) {
  return fmt::format("{}/logs/{}-{}{}{}", data_folder, std::string_view(topic.name).substr(0, kMaxNameBytesInFolder),
                     index, kIdSeparator, topic.id.text());
}

base::Result<FoundLogs> find_logs(base::Disk& disk, const std::string& data_folder, bool clustered, int64_t now_ms) {
  FoundLogs logs;
  WT_ASSIGN(const std::vector<std::string> names, disk.list(data_folder + "/logs"));
  for (const std::string& name : names) {
    if (name.ends_with(kDiscardedSuffix)) WT_TRY(disk.remove(fmt::format("{}/logs/{}", data_folder, name)));
    const std::optional<PartitionKey> key = key_of(name);
    if (!key) continue;
    WT_ASSIGN(FoundLog found, find_log(disk, fmt::format("{}/logs/{}", data_folder, name), clustered, now_ms));
    logs.emplace(*key, std::move(found));
  }
  if (!clustered) return logs;
  for (const PartitionKey key : load_held_logs(disk, data_folder)) {
    const auto missing = [&] {
      return base::fail("the log of partition {} of topic id {} is missing from {}", key.index, key.topic.text(),
                        data_folder);
    };
    const auto [entry, added] = logs.try_emplace(key, FoundLog{{}, missing()});
    if (!added && entry->second.log && !entry->second.log->has_files()) {
      entry->second.log = missing();
    }
  }
  return logs;
}

std::vector<controller::LogDefect> defects_of(const FoundLogs& logs) {
  std::vector<controller::LogDefect> defects;
  for (const auto& [key, found] : logs) {
    if (!found.log) {
      defects.push_back({key});
    } else if (found.torn) {
      defects.push_back({key, controller::LogEnd{found.log->last_epoch(), found.log->end_offset().value}});
    }
  }
  return defects;
}

base::Result<> clear_torn_marker(base::Disk& disk, const std::string& folder) {
  return disk.remove(fmt::format("{}/{}", folder, kTornFile));
}

base::Result<> save_held_logs(base::Disk& disk, const std::string& data_folder, const std::vector<PartitionKey>& held) {
  return disk.replace(fmt::format("{}/{}", data_folder, kHeldFile), base::encode_stored(kHeldVersion, held));
}

}  // namespace broker
