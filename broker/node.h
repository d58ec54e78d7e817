#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>

#include "base/address.h"
#include "base/clock.h"
#include "base/result.h"

namespace base {
class Disk;
}

namespace broker {

struct NodeOptions {
  /// The node keeps to `identity`, `lock`, `logs/` and `metadata/` in here.
  std::filesystem::path data_dir;
  base::Address listen;
  /// Where clients are told to connect. By default `listen`, with this machine's name in place of a wildcard.
  std::optional<base::Address> advertise;
  int32_t node_id = 1;

  /// Whether asking for an unknown topic's metadata creates it.
  bool auto_create_topics = false;
  /// How often retention, compaction and expiry are looked at.
  base::Millis maintenance_interval{5000};
  /// How long after a start the group members from before it may keep others waiting without being heard.
  base::Millis restored_member_grace{500};
  /// How long the offsets of an empty group outlast its last activity.
  base::Millis offsets_retention = std::chrono::days(7);
  /// Stands between the logs and the file system, and outlives the node. Null for direct access.
  base::Disk* disk = nullptr;
};

/// A broker and its controller, as a cluster of one. It runs on its own threads, which take no signals.
class Node {
 public:
  /// Locks the data folder, recovers it and listens. Returns once clients can be served.
  static base::Result<std::unique_ptr<Node>> start(NodeOptions options);

  /// Closes every connection, and makes all that was appended durable.
  ~Node();

  /// False for good once the disk may have dropped a write. Any thread may ask.
  [[nodiscard]] bool ready() const;

  class Parts;
  explicit Node(std::unique_ptr<Parts> parts);

 private:
  std::unique_ptr<Parts> parts_;
};

}  // namespace broker
