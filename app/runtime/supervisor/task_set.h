#pragma once

#include <deque>
#include <list>

#include "app/runtime/report/task_report.h"
#include "app/runtime/scheduler/component_spec.h"
#include "app/runtime/supervisor/worker_task.h"

namespace app {

/// The instances of one source or sink that run in this process, and the record of those that have. Nothing here waits
/// but destruction, so a worker that is slow to stop holds up no other. For one thread at a time.
class TaskSet {
 public:
  explicit TaskSet(Component component) : component_(std::move(component)) {}

  /// Takes a step towards running so many instances of the component, unless it is paused. `applied_offset` is how much
  /// of the control topic that reflects. True if any instance began or ended.
  bool reconcile(const ComponentSpec& spec, int32_t instances, int64_t applied_offset, const stream::Client& client);
  /// Takes a step towards running nothing, and says whether it is there.
  bool stop_all();

  [[nodiscard]] const Component& component() const { return component_; }
  /// Those that are not stopping.
  [[nodiscard]] int32_t instances() const;
  /// Of every instance so far.
  [[nodiscard]] uint64_t events() const;
  [[nodiscard]] TaskReport report() const;

 private:
  /// Stops all but the first `kept`, and takes in the record of those that have ended. True if any had.
  bool trim(int32_t kept);
  void sample(const ComponentSpec& spec);

  Component component_;
  std::string digest_;
  bool is_paused_ = false;
  bool is_placed_ = false;
  int64_t applied_offset_ = 0;
  std::optional<base::Instant> standby_since_;
  uint64_t earlier_events_ = 0;
  base::RecentErrors earlier_errors_;
  std::deque<std::pair<base::Instant, uint64_t>> counts_;  ///< Of events, over the last few seconds.
  std::unique_ptr<WorkerTask> gauge_;
  std::list<WorkerTask> tasks_;
};

}  // namespace app
