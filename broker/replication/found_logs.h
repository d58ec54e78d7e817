#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/log/log.h"
#include "controller/metadata/proposal.h"

namespace broker {

/// The folder of a partition's log. The id keeps a topic apart from an earlier one of the same name.
std::string log_folder(const std::string& data_folder, const controller::TopicInfo& topic, int32_t index);

/// A log as a starting broker finds it, before it knows which partitions are its own.
struct FoundLog {
  std::string folder;     ///< Empty if it is missing.
  base::Result<Log> log;  ///< An error only for damage.
  bool torn = false;      ///< A bad tail was truncated since the controller last heard from this broker.
};

using FoundLogs = std::map<PartitionKey, FoundLog>;

/// Recovers every log in a data folder. Blocks. A node of a cluster also records which logs it truncates and which it
/// has held, so that an incomplete replica is never taken for a complete one.
base::Result<FoundLogs> find_logs(base::Disk& disk, const std::string& data_folder, bool clustered, int64_t now_ms);

std::vector<controller::LogDefect> defects_of(const FoundLogs& logs);

/// Call once the controller knows that this log was torn.
base::Result<> clear_torn_marker(base::Disk& disk, const std::string& folder);

/// Saves the list of logs that have records, so that the next start notices if one has disappeared.
base::Result<> save_held_logs(base::Disk& disk, const std::string& data_folder, const std::vector<PartitionKey>& held);

}  // namespace broker
