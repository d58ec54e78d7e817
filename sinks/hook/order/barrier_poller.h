#pragma once

#include "sinks/hook/order/barriers.h"
#include "sinks/hook/state/bookmarks.h"

namespace sinks::hook {

/// Polls for what waiting barriers need: other workers' commits, and the sources' marks. It polls only while a barrier
/// waits, and backs off while nothing changes. For one thread.
class BarrierPoller {
 public:
  using ReadCommits =
      std::function<base::Result<stream::Commits>(std::span<const stream::TopicPartition>, base::Millis timeout)>;

  /// `barriers` and `catalog` must outlive the poller.
  BarrierPoller(Barriers& barriers, Catalog& catalog, ReadCommits read_group)
      : barriers_(barriers), catalog_(catalog), read_group_(std::move(read_group)) {}

  /// Asks if that is due, and says when to call it next.
  base::Instant maintain(base::Instant now);

 private:
  /// True if a clearance has changed.
  base::Result<bool> read_commits(std::span<const stream::TopicPartition> partitions);
  base::Result<> read_marks(std::span<const stream::TopicPartition> partitions);

  Barriers& barriers_;
  Catalog& catalog_;
  ReadCommits read_group_;
  base::Instant next_poll_;
  base::Instant last_change_at_;
  std::optional<base::Instant> next_marks_;
};

}  // namespace sinks::hook
