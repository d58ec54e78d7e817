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
  std::string source_url;  ///< With `sql`, a statement that mends it and where to run that.
  std::string sql;
  bool about_table = false;  ///< It says why the source cannot capture one.
  /// It is about a rule that would not hide or pick what it is meant to. That blocks every start, not only the first.
  bool about_hiding = false;
};

/// Checks one source, and the sinks that read it, against the databases. It changes nothing. The databases of sinks
/// are left alone unless `with_targets`. With `first_start`, a slot is not taken for a sign that the copy was made.
std::vector<Finding> check_source(const Pipeline& pipeline, const Source& source, bool with_targets,
                                  const std::stop_token& stop = {}, bool first_start = false);

}  // namespace app
