#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "base/key_value_store.h"
#include "base/scheduler.h"
#include "controller/metadata/metadata.h"
#include "controller/metadata/proposal.h"
#include "controller/raft/raft.h"

namespace controller {

struct ControllerOptions {
  NodeId self;
  uint64_t seed = 0;
  int64_t entries_per_snapshot = 256;
};

/// Drives Raft, as the only voter, over a store, and keeps the metadata that its log commits. It lives on the
/// scheduler's thread, and no task of that scheduler may run after it is gone.
class Controller {
 public:
  using Decide = std::function<void(Proposal&)>;
  using Done = std::function<void(const Decided<>&)>;
  /// Told of records once they have been replayed.
  using Observer = std::function<void(std::span<const Record>)>;

  /// Blocks until metadata() holds all that the store has.
  static base::Result<std::unique_ptr<Controller>> open(const ControllerOptions& options, base::Scheduler& scheduler,
                                                        base::KeyValueStore& store);

  /// Calls `decide` once every earlier change is in the metadata, and `done` once its records are too and the observer
  /// has seen them. If no change can be made, only `done` is called.
  void change(Decide decide, Done done);
  void observe(Observer observer) { observer_ = std::move(observer); }

  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  [[nodiscard]] std::optional<NodeId> leader() const { return raft_.leader(); }
  /// Set for good once the store has failed.
  [[nodiscard]] const std::optional<base::Error>& failure() const { return failure_; }
  void on_failure(std::function<void()> notify) { on_failure_ = std::move(notify); }

  Controller(const ControllerOptions& options, base::Scheduler& scheduler, base::KeyValueStore& store,
             raft::DurableState state);

 private:
  struct Change {
    Decide decide;
    Done done;
  };

  void advance();
  void decide_next();
  void persist(raft::Effects effects);
  base::Result<> apply(const raft::Effects& effects);
  base::Result<> replay(std::string_view command);
  void finish_first(const Decided<>& outcome);
  void fail(base::Error error);

  ControllerOptions options_;
  base::Scheduler& scheduler_;
  base::KeyValueStore& store_;
  std::mt19937_64 random_;
  raft::Raft raft_;
  Metadata metadata_;
  raft::EntryId applied_;
  Observer observer_;
  std::function<void()> on_failure_;

  std::deque<Change> changes_;
  std::optional<raft::EntryId> proposed_;  ///< The entry of the first change.
  bool busy_ = false;                      ///< Writing, or inside advance().
  std::optional<base::Error> failure_;
};

}  // namespace controller
