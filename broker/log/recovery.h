#pragma once

#include <functional>
#include <string>

#include "base/files/disk.h"
#include "broker/log/log.h"

namespace broker {

/// An empty file that says that retention has removed segments which the checkpoint still lists, as on a full disk.
inline constexpr const char* kTrimmedFile = "trimmed";

/// Opens the log in `folder` after a stop of any kind. It checks what was appended since the checkpoint, truncates a
/// torn tail, and makes all that remains durable. Damage to anything that had been synced is an error, and is left as
/// it is. If a tail must be truncated, `before_truncating` is called first.
base::Result<Log> recover_log(base::Disk& disk, const std::string& folder, const controller::TopicConfig& config,
                              int64_t now_ms, const std::function<base::Result<>()>& before_truncating = {});

}  // namespace broker
