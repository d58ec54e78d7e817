#pragma once

#include <string>
#include <vector>

#include "base/files/disk.h"
#include "broker/log/segment.h"

namespace broker {

/// The blocking half of truncating a log. It shares nothing with its log, so it runs on any thread, and it may be run
/// again if it fails. A crash leaves a valid log that ends somewhere between the old end and the new one.
struct Truncation {
  base::Disk* disk = nullptr;
  std::string folder;
  SegmentSummary last;  ///< The segment with which the log now ends.
  bool fully = false;   ///< Nothing is kept, and `last` is a new, empty segment.
  std::string checkpoint;
  std::vector<SegmentName> dropped;  ///< Newest first.

  [[nodiscard]] base::Result<> run() const;
};

}  // namespace broker
