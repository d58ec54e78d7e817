#pragma once

#include "base/tasks/worker_status.h"
#include "base/text/json.h"

/// The JSON of a worker's status, which is the same in /v1/status and in a node's report. Nodes of different releases
/// read each other's, so members can be added but never changed.
namespace app {

/// Adds all but the tables.
void add_status_to_json(const base::WorkerStatus& status, base::Json& entry);
/// Reads all but the tables.
base::WorkerStatus status_from_json(const base::Json& entry);

base::Json table_to_json(const base::TableStatus& table, bool of_source);
base::TableStatus table_from_json(const base::Json& json);

}  // namespace app
