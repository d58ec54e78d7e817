#pragma once

#include <string>
#include <string_view>

#include "base/files/disk.h"

namespace broker {

/// A folder whose name ends in this was being removed.
inline constexpr std::string_view kDiscardedSuffix = ".gone";

/// Removes a log's folder, if there is one, in such a way that a crash leaves all of the log or none. A partly removed
/// log could be mistaken for a log whose oldest records have expired.
base::Result<> discard_log(base::Disk& disk, const std::string& folder);

}  // namespace broker
