#pragma once

#include <set>

#include "stream/client/client.h"

namespace app {

/// The consumer behind the command line, standalone or in a group. It skips the records of aborted transactions. For
/// one thread.
class TopicConsumer {
 public:
  using Visit = std::function<base::Result<>(const stream::ConsumerRecord&)>;

  explicit TopicConsumer(stream::Client client) : client_(std::move(client)) {}

  /// Reads these partitions from these offsets, without joining a group or committing.
  base::Result<> read(const stream::Offsets& starts);
  /// Joins the group, and reads its assigned partitions from the committed offsets. A partition without one begins at
  /// `start`: kEarliest or kLatest.
  base::Result<> join(const std::string& group, const std::string& topic, int64_t start);

  /// Visits the next record, if one comes within `timeout`, and says whether one did. A group's offset moves past a
  /// record only if its visit succeeds.
  base::Result<bool> next(base::Millis timeout, const Visit& visit);
  /// Whether it has been to the end of each partition that it reads.
  [[nodiscard]] bool has_seen_all() const;
  /// Commits for the group, if there is one.
  base::Result<> commit();

 private:
  [[nodiscard]] stream::ReadOptions read_options();
  base::Result<stream::Offsets> take_partitions(std::span<const stream::TopicPartition> partitions, int64_t start);

  const stream::Client client_;
  std::set<stream::TopicPartition> unfinished_;  ///< Those whose end it has yet to see.
  bool has_partitions_ = false;
  stream::Commits uncommitted_;
  base::Instant commit_at_;
  std::unique_ptr<stream::Reader> reader_;
  std::unique_ptr<stream::GroupMember> member_;
};

}  // namespace app
