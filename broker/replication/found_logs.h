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
  bool torn = false;      ///< A bad tail has been cut off since the controller last heard from this broker.
};

using FoundLogs = std::map<PartitionKey, FoundLog>;

/// Recovers every log in a data folder. Blocks. A node of a cluster also keeps note of what it cuts and what it has
/// had, so that no replica can pass for whole when it may not be.
base::Result<FoundLogs> find_logs(base::Disk& disk, const std::string& data_folder, bool clustered, int64_t now_ms);

std::vector<controller::LogDefect> defects_of(const FoundLogs& logs);

/// The controller knows now that this log was torn.
base::Result<> clear_torn_marker(base::Disk& disk, const std::string& folder);

/// Notes which logs have records, by which the next start misses any that has gone.
base::Result<> save_held_logs(base::Disk& disk, const std::string& data_folder, const std::vector<PartitionKey>& held);

}  // namespace broker
