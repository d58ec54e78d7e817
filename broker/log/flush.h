#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files/disk.h"
#include "broker/ids.h"

namespace broker {

/// The blocking half of making a log durable. It shares nothing with its log but open files, so it runs on any thread.
struct Flush {
  struct Tail {
    std::shared_ptr<base::File> file;
    uint64_t bytes = 0;
  };
  struct IndexFile {
    std::string path;
    std::string content;
  };

  base::Disk* disk = nullptr;
  std::string folder;
  Offset end_offset;
  std::vector<Tail> tails;  ///< Oldest first.
  bool has_new_files = false;

  std::optional<std::string> checkpoint;
  std::vector<IndexFile> indexes;
  std::vector<std::string> expired;     ///< Removed even if the checkpoint fails, so that a full disk gains space.
  std::vector<std::string> superseded;  ///< Removed only once the checkpoint names what replaces them.

  /// If this fails, records may be lost, and the log must take no more. A failed checkpoint can be tried again.
  base::Result<> synced;
  base::Result<> checkpointed;

  void run();

  /// The files that may go once run() has returned. Removing large ones is slow, so that is left to the caller.
  [[nodiscard]] std::vector<std::string> garbage() const;
};

}  // namespace broker
