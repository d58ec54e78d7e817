#pragma once

#include <mutex>

#include "stream/rdkafka/admin.h"
#include "stream/rdkafka/group_admin.h"
#include "stream/rdkafka/inspector.h"
#include "stream/schema_store.h"

namespace app {

/// The Kafka clients that the console's routes share. They connect when first needed, so a node that nobody looks at
/// has none. Thread-safe.
class Lookout {
 public:
  static constexpr base::Seconds kTimeout{3};
  using Held = std::map<stream::TopicPartition, stream::OffsetRange>;

  /// Gives no brokers while the node knows of none.
  using FindCluster = std::function<stream::Cluster()>;

  explicit Lookout(FindCluster find) : find_(std::move(find)) {}

  base::Result<stream::Cluster> cluster() const;
  base::Result<const stream::Admin*> admin();
  base::Result<const stream::GroupAdmin*> groups();
  base::Result<stream::Layout> layout();

  /// The offsets that each partition of `layout` holds, but for those that have no leader.
  base::Result<Held> held(const stream::Layout& layout);

  /// Every version of the table whose events `topic` holds, newest first. None for any other topic.
  base::Result<std::vector<schemas::TableSchema>> versions_of(const std::string& topic);

  /// A layout with just this topic in it. It is an error if there is none of that name.
  base::Result<stream::Layout> layout_of(const std::string& topic);

 private:
  base::Result<> connect();
  /// Needs `schema_mutex_`.
  base::Result<const stream::SchemaStore*> current_schemas(const std::string& source);

  const FindCluster find_;
  std::mutex connect_mutex_;
  std::optional<stream::Admin> admin_;
  std::optional<stream::Inspector> inspector_;
  std::optional<stream::GroupAdmin> groups_;

  std::mutex schema_mutex_;
  std::optional<stream::Reader> reader_;
  std::map<std::string, stream::SchemaStore> stores_;
};

}  // namespace app
