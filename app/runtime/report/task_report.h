#pragma once

#include <cstdint>
#include <span>

#include "base/tasks/worker_status.h"

namespace app {

/// What one node says of the instances of one source or sink that it runs.
struct TaskReport {
  base::WorkerStatus status;     ///< Of the instance that is worst off, with the events and recent errors of all.
  double rate = 0;               ///< Events a second.
  bool is_placed = false;        ///< The node is meant to run it, though it may be paused.
  int32_t instances = 0;         ///< With those that are stopping.
  int64_t applied_offset = 0;    ///< The node has acted on the control topic's records before this one.
  bool has_waited_long = false;  ///< It has stood by for longer than any takeover should take.
};

/// Orders statuses by their need for attention. One that only stands by comes before those that work.
bool is_healthier(const base::WorkerStatus& first, const base::WorkerStatus& second);

/// The status of the instance that is worst off, with the tables and the summed details of all. There must be one.
base::WorkerStatus worst_of(std::span<const base::WorkerStatus> statuses);

/// Makes a source's status fit to be shown. It gets its details, without the figures that an attempt which has ended
/// left behind.
void drop_stale_source_stats(base::WorkerStatus& status);

}  // namespace app
