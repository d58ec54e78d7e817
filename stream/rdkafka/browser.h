#pragma once

#include <set>

#include "stream/rdkafka/inspector.h"

namespace stream {

/// Follows a topic for a person, on its own or as a member of a group. For one thread.
class Browser {
 public:
  using Visit = std::function<base::Result<>(const WholeRecord&)>;

  /// Reads these partitions from these offsets, and leaves no trace.
  static base::Result<Browser> read(const Cluster& cluster, const Offsets& starts);
  /// Reads its share from the group's offsets. Where there is none it begins at the start or at the end.
  static base::Result<Browser> join(const Cluster& cluster, const std::string& group, const std::string& topic,
                                    bool from_start);

  /// Visits the next record, if one comes within `timeout`, and says whether one did. A group's offset moves past a
  /// record only if its visit succeeds. Errors that pass by themselves are waited out.
  base::Result<bool> next(base::Millis timeout, const Visit& visit);
  /// Whether it has been to the end of each partition that it reads.
  [[nodiscard]] bool has_seen_all() const;
  /// Commits for the group, if there is one.
  base::Result<> commit();

 private:
  Browser(Owned<rd_kafka_s> client, bool in_group) : client_(std::move(client)), in_group_(in_group) {}

  Owned<rd_kafka_s> client_;
  bool in_group_;
  std::set<int32_t> ended_;
};

}  // namespace stream
