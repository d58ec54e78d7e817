#pragma once

#include <stop_token>

#include "app/pipeline/pipeline.h"
#include "sinks/check.h"

namespace app {

struct Finding {
  using Severity = sinks::Severity;

  Severity severity = Severity::kFine;
  std::string subject;  ///< Such as "source shop".
  base::Error error;
  std::string source_url;  ///< The database in which to run `sql`, a statement that fixes the problem.
  std::string sql;
  bool about_table = false;  ///< The finding says why the source cannot capture a table.
  /// The finding is about a rule that would not hide or select the data that it is meant to. That blocks every start,
  /// not only the first.
  bool about_hiding = false;
};

/// Checks one source, and the sinks that read it, against the databases. Changes nothing. The sinks' databases are
/// contacted only if `with_targets`. With `first_start`, an existing slot does not count as proof that the initial copy
/// was made.
std::vector<Finding> check_source(const Pipeline& pipeline, const Source& source, bool with_targets,
                                  const std::stop_token& stop = {}, bool first_start = false);

}  // namespace app
