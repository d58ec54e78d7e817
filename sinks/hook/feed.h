#pragma once

#include "sinks/hook/progress.h"

namespace sinks::hook {

/// Progress that was given up without a commit, by partition. If this worker gets the partition back with its offset
/// where it was, it goes on from here and repeats nothing.
struct Uncommitted {
  int64_t last_committed = 0;
  base::kafka::Committed reached;
};
using UncommittedProgress = std::map<base::kafka::TopicPartition, Uncommitted>;

/// A worker's share of its group's partitions. It reads them, stops reading those that hold too much in memory, and
/// commits their progress. For one thread.
class Feed {
 public:
  /// Called before partitions are given up, to finish what can be finished.
  using Release = std::function<base::Result<>(std::span<const base::kafka::TopicPartition>)>;

  /// `uncommitted` must outlive the feed.
  Feed(std::unique_ptr<base::kafka::Group> group, UncommittedProgress& uncommitted, Release release);

  base::Result<> subscribe(std::span<const std::string> topics);

  /// The next record, if one has arrived. The caller hands it to pass(), hold() or halt() before it asks for another.
  base::Result<base::kafka::Message> next();
  [[nodiscard]] int wake_descriptor() const { return group_->wake_descriptor(); }

  /// As in Progress.
  [[nodiscard]] bool is_handled(const base::kafka::Message& record, const schemas::Position& position) const;
  void pass(const base::kafka::Message& record, const schemas::Position& position);
  base::Result<> hold(const base::kafka::Message& record, const schemas::Position& position, size_t bytes);
  void finish(const base::kafka::TopicPartition& partition, int64_t offset);

  /// Reads no further in the record's partition, since `why` keeps the record from being handled.
  base::Result<> halt(const base::kafka::Message& record, base::Error why);

  /// Reads on where there is room again, and commits if that is due. Says when to call it next, if at all.
  base::Result<std::optional<base::Instant>> maintain(base::Instant now);

  /// Gives up every partition, with a last commit. Call it before destruction.
  void close();

  /// Whether the group has told this worker its share, or there is nothing to share.
  [[nodiscard]] bool ready() const { return !subscribed_ || group_->joined(); }
  /// Why a partition is halted, or else why the group has been out of reach for a while.
  [[nodiscard]] std::optional<base::Error> trouble(base::Instant now) const;

 private:
  struct Share {
    Progress progress;
    int64_t last_committed = 0;
    bool dirty = false;  ///< It has moved since a commit was last started.
    bool full = false;
  };

  base::Result<base::kafka::Offsets> take(std::span<const base::kafka::TopicPartition> partitions);
  void give_up(std::span<const base::kafka::TopicPartition> partitions, bool lost);
  [[nodiscard]] bool is_above(const Share& share, double part_of_limits) const;
  base::Result<> resume_drained();
  void end_commit(const base::Result<>& outcome, base::Instant now);
  base::Result<> start_commit(base::Instant now);

  UncommittedProgress& uncommitted_;
  Release release_;
  std::map<base::kafka::TopicPartition, Share> shares_;
  std::map<base::kafka::TopicPartition, base::Error> halted_;
  size_t held_bytes_ = 0;
  size_t full_shares_ = 0;
  bool subscribed_ = false;
  bool dirty_ = false;
  base::kafka::Commits committing_;
  base::Instant next_commit_;
  std::optional<base::Error> commit_error_;
  base::Instant last_in_touch_ = base::now();
  std::optional<base::Error> release_error_;
  std::unique_ptr<base::kafka::Group> group_;  ///< Last, since its destructor calls back.
};

}  // namespace sinks::hook
