#pragma once

#include "app/checks/checks.h"
#include "app/pipeline/revision.h"
#include "stream/client/client.h"
#include "stream/marks.h"

/// Decides whether a pipeline may start, or change, on a cluster.
namespace app {

/// Fails if the source's topics were begun by another pipeline, whose events its sinks would then deliver. Says whether
/// the source has run before, and if so gives it the names that its log knows, for its checks. It changes nothing in
/// the cluster.
base::Result<bool> load_source_history(const stream::Client& client, Source& source);

/// Fails at a rule of the source, or of a sink that reads it, that would not hide or pick what it is meant to. A
/// database that cannot be reached is no failure, since the source and its sinks refuse such a rule themselves.
base::Result<> check_hiding_rules(const Pipeline& pipeline, const Source& source, const std::stop_token& stop);

/// The first finding that should keep a pipeline from starting, as an error. With `strict`, a sink's problem is one.
base::Result<> first_blocking_error(const std::vector<Finding>& findings, bool strict);

/// Checks the components that are added or changed against their databases, so that a broken component cannot hold up a
/// change to another. Gives the warnings. Targets are left alone, and a sink's problems are warnings, unless `strict`.
base::Result<std::vector<Finding>> check_changes(const Pipeline& pipeline, const std::vector<Change>& changes,
                                                 bool strict, const std::stop_token& stop = {});

}  // namespace app
