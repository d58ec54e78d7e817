#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/postgres/connection.h"
#include "sinks/sink.h"

/// What a sink is given, and what it gives back, when `waltide check`, `run` or `apply` checks a pipeline.
namespace sinks {

enum class Severity {
  kFine,
  kWarning,
  kProblem,  ///< One table or sink cannot work. The rest of the pipeline can run.
  kBlocker,  ///< The pipeline should not be started.
};

struct Finding {
  Severity severity = Severity::kFine;
  base::Error error;
  std::string sql;  ///< A statement that fixes it when run on the source, if there is one.
  /// It concerns a mask, exclusion or filter that would not work as intended. That blocks every start, not only the
  /// first.
  bool about_hiding = false;
};

/// A table of the source that the sink selects.
struct CheckedTable {
  schemas::TableSchema in_database;
  schemas::TableSchema in_events;  ///< Without the excluded columns, and with the masks.
  /// The columns that a target will get, with the table's topic. Nothing if the source cannot capture the table, which
  /// it reports itself.
  std::optional<schemas::TableSchema> captured;
  bool partitioned = false;
  std::string full_identity_sql;  ///< Gives it REPLICA IDENTITY FULL. Empty if that would do harm.
};

/// One sink, and one of the sources that it reads.
struct CheckContext {
  const SinkSpec& spec;
  std::string source;
  base::pg::Connection& source_connection;
  std::vector<CheckedTable> tables;
  std::vector<schemas::TableName> logged_tables;  ///< Every name that a table has had in the source's log.
  bool may_connect = false;                       ///< If false, the check must not contact the target.
  std::stop_token stop;
};

}  // namespace sinks
