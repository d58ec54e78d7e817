#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "app/pipeline/outline.h"
#include "app/runtime/report/task_report.h"

namespace app {

/// The status of each table, by the id of its source or sink.
using TablesById = std::map<std::string, std::vector<base::TableStatus>>;

/// The report that each worker node writes to the topic _waltide.workers every second. Nodes of different releases read
/// each other's JSON, so members can be added to it but never changed.
struct NodeReport {
  std::string incarnation;                   ///< Differs for each start of the process.
  bool has_left = false;                     ///< The node has stopped. Such a report has nothing more.
  int64_t revision = -1;                     ///< The control topic's offset of the newest pipeline that it has read.
  std::map<std::string, TaskReport> tasks;   ///< By the id of the source or sink.
  std::map<std::string, base::Error> unfit;  ///< Why it cannot read the settings of a source or sink, by id.
  std::vector<std::string> row_stores;       ///< The sources whose row store is on its disk.
  Outline files;                             ///< What it was started with by `waltide run`.

  /// Without the tasks' tables. They are many and seldom change, so they go in a record of their own.
  [[nodiscard]] base::Json to_json() const;
  [[nodiscard]] base::Json tables_to_json() const;
  static NodeReport from_json(const base::Json& json);
  static TablesById tables_from_json(const base::Json& json);
};

}  // namespace app
