#pragma once

#include <cstdint>
#include <span>

#include "base/tasks/worker_status.h"

namespace app {

/// One node's report on its instances of one source or sink.
struct TaskReport {
  base::WorkerStatus status;       ///< Of the least healthy instance, with all instances' events and errors.
  double rate = 0;                 ///< Events a second.
  bool is_placed = false;          ///< It is assigned to the node, though it may be paused.
  int32_t instances = 0;           ///< Including those that are stopping.
  int64_t applied_offset = 0;      ///< The node has acted on the control topic's records before this one.
  bool has_waited_long = false;    ///< It has been on standby for longer than a takeover should take.
  bool has_current_store = false;  ///< The node keeps the source's row store current, and could take it over at once.
};

/// Whether `first` needs less attention than `second`. A standby needs less than an active instance.
bool is_healthier(const base::WorkerStatus& first, const base::WorkerStatus& second);

/// The status of the least healthy instance, with the tables and the summed details of all. `statuses` must not be
/// empty.
base::WorkerStatus worst_of(std::span<const base::WorkerStatus> statuses);

/// Prepares a source's status for display: makes sure that it has details, and clears the statistics left over from an
/// attempt that has ended.
void drop_stale_source_stats(base::WorkerStatus& status);

}  // namespace app
