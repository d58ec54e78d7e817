#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "base/storage/key_value_store.h"
#include "base/tasks/scheduler.h"
#include "controller/awake_clock.h"
#include "controller/metadata/metadata.h"
#include "controller/metadata/proposal.h"
#include "controller/raft/raft.h"

namespace controller {

struct ControllerOptions {
  NodeId self;
  std::string address;  ///< Where other nodes reach this one. Empty for a standalone node.
  uint64_t seed = 0;
  int64_t entries_per_snapshot = 256;
  size_t max_append_bytes = 1 << 20;
};

/// The error for a cluster's data folder that is opened without a cluster address.
base::Failure not_alone();

/// Drives Raft over a store, and keeps the metadata that its log commits. It lives on the scheduler's thread, and no
/// task of that scheduler may run after it is gone.
class Controller {
 public:
  using Decide = std::function<void(Proposal&)>;
  using Done = std::function<void(const Decided<>&)>;
  /// Called with records once they have been replayed, and before their entry can be compacted away.
  using Observer = std::function<void(std::span<const Record>)>;

  static constexpr base::Millis kTickInterval{50};
  static constexpr base::Millis kElectionTimeout{500};

  /// Blocks until metadata() holds all that the store is known to have committed.
  static base::Result<std::unique_ptr<Controller>> open(const ControllerOptions& options, base::Scheduler& scheduler,
                                                        base::KeyValueStore& store);

  /// Calls `decide` once every earlier change is in the metadata, and `done` once its records are too and the observer
  /// has seen them. If no change can be made, only `done` is called.
  void change(Decide decide, Done done);
  void observe(Observer observer) { observer_ = std::move(observer); }

  /// Sets the function that sends Raft's messages. A node with an address must call this before any input.
  void connect(std::function<void(raft::Message)> send) { send_ = std::move(send); }
  /// Gives Raft an input, and carries out the effects. A node with an address gives it a tick every kTickInterval.
  void drive(const std::function<void(raft::Raft&, base::Instant now)>& input);

  /// Whether it leads and knows all that is committed.
  [[nodiscard]] bool active() const;
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }
  [[nodiscard]] raft::Index applied() const { return applied_.index; }
  [[nodiscard]] const raft::Raft& raft() const { return raft_; }
  [[nodiscard]] NodeId self() const { return options_.self; }
  [[nodiscard]] Uuid disk() const { return disk_; }
  [[nodiscard]] base::Instant now() { return clock_.now(); }
  /// Set permanently once the store has failed. The node then takes no part in the quorum.
  [[nodiscard]] const std::optional<base::Error>& failure() const { return failure_; }
  void on_failure(std::function<void()> notify) { on_failure_ = std::move(notify); }

  Controller(const ControllerOptions& options, base::Scheduler& scheduler, base::KeyValueStore& store, Uuid disk,
             raft::DurableState state);

 private:
  struct Change {
    Decide decide;
    Done done;
  };

  void advance();
  void decide_next();
  void persist(raft::Effects effects);
  base::Result<> apply(raft::Effects& effects);
  base::Result<> replay(std::string_view command);
  void finish_first(const Decided<>& outcome);
  void give_up_proposed();
  void fail(base::Error error);

  ControllerOptions options_;
  base::Scheduler& scheduler_;
  base::KeyValueStore& store_;
  Uuid disk_;
  AwakeClock clock_;
  std::mt19937_64 random_;
  raft::Raft raft_;
  Metadata metadata_;
  raft::EntryId applied_;
  Observer observer_;
  std::function<void(raft::Message)> send_;
  std::function<void()> on_failure_;

  std::deque<Change> changes_;
  std::optional<raft::EntryId> proposed_;  ///< The Raft entry that was proposed for `changes_.front()`.
  bool busy_ = false;                      ///< Writing, or inside advance().
  std::optional<base::Instant> writing_since_;
  std::optional<base::Error> failure_;
};

}  // namespace controller
