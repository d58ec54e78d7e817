#pragma once

#include <deque>
#include <list>

#include "app/runtime/report/task_report.h"
#include "app/runtime/scheduler/component_spec.h"
#include "app/runtime/supervisor/worker_task.h"

namespace app {

/// The instances of one source or sink that run in this process, and the event counts and errors of those that have
/// ended. Only the destructor blocks, so a worker that is slow to stop delays no other. For one thread at a time.
class TaskSet {
 public:
  explicit TaskSet(Component component) : component_(std::move(component)) {}

  /// Starts or stops instances to approach the number `instances`, or zero if the component is paused. `applied_offset`
  /// is the offset in the control topic that this decision reflects. True if any instance began or ended.
  bool reconcile(const ComponentSpec& spec, int32_t instances, int64_t applied_offset, const stream::Client& client);
  /// Starts or stops the standby of a source. It and an instance never run together, since they share the row store.
  /// Call it before reconcile().
  void set_standby(const ComponentSpec& spec, bool is_wanted, const stream::Client& client);

  /// Whether an instance or a standby is about to end, after which another may be due to start.
  [[nodiscard]] bool is_handing_over() const;

  /// Asks all instances to stop. True once all have ended.
  bool stop_all();

  [[nodiscard]] const Component& component() const { return component_; }
  /// Those that are not stopping.
  [[nodiscard]] int32_t instances() const;
  /// Of every instance so far.
  [[nodiscard]] uint64_t events() const;
  [[nodiscard]] TaskReport report() const;

 private:
  /// Stops all but the first `kept`, and collects the counts and errors of those that have ended. True if any had.
  bool trim(int32_t kept);
  void sample(const ComponentSpec& spec, const stream::Client& client);

  Component component_;
  std::string digest_;
  bool is_paused_ = false;
  bool is_placed_ = false;
  int64_t applied_offset_ = 0;
  std::optional<base::Instant> standby_since_;
  uint64_t earlier_events_ = 0;
  base::RecentErrors earlier_errors_;
  /// Of the last instance of a source that got as far as its tables, while the source stays on this node.
  std::optional<base::WorkerStatus> last_capture_;
  std::deque<std::pair<base::Instant, uint64_t>> counts_;  ///< Of events, over the last few seconds.
  std::unique_ptr<WorkerTask> gauge_;
  std::unique_ptr<WorkerTask> standby_;
  std::list<WorkerTask> tasks_;
};

}  // namespace app
