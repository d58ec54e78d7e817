#pragma once

#include "app/checks/checks.h"
#include "app/pipeline/revision.h"
#include "stream/client/client.h"
#include "stream/marks.h"

/// Decides whether a pipeline may start, or change, on a cluster.
namespace app {

/// Returns whether the source has run before. If so, it loads into `source` the names that its topics have recorded,
/// which the checks need. Fails if another pipeline created those topics, since the sinks would then deliver that
/// pipeline's events. Changes nothing in the cluster.
base::Result<bool> load_source_history(const stream::Client& client, Source& source);

/// Fails if a rule of the source, or of a sink that reads it, would not hide or select the data that it is meant to. An
/// unreachable database is not an error here, since the source and its sinks also refuse such a rule at run time.
base::Result<> check_hiding_rules(const Pipeline& pipeline, const Source& source, const std::stop_token& stop);

/// Fails with the first finding that must block a pipeline's start. A sink's problem does so only with `strict`.
base::Result<> first_blocking_error(const std::vector<Finding>& findings, bool strict);

/// Checks only the added and changed components against their databases, so that a broken component cannot block a
/// change to another. Returns the warnings. Unless `strict`, targets are not contacted and a sink's problems are only
/// warnings.
base::Result<std::vector<Finding>> check_changes(const Pipeline& pipeline, const std::vector<Change>& changes,
                                                 bool strict, const std::stop_token& stop = {});

}  // namespace app
