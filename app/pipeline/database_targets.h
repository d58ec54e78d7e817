#pragma once

#include "sinks/database/target.h"

/// Picks among the kinds of database that a sink can keep.
namespace app {

/// Its key in a pipeline file.
const char* engine_key(sinks::database::Engine engine);

/// Checks a target's URL or path, and gives a name for it with no secret in it.
base::Result<std::string> describe_target(sinks::database::Engine engine, const std::string& url);

/// The kind and the URL of a target on the command line.
sinks::database::Options parse_target(const std::string& text);

/// Unless it `may_create`, a SQLite file that does not exist stays that way, and reads as empty.
base::Result<std::unique_ptr<sinks::database::Target>> open_target(const sinks::database::Options& options,
                                                                   const std::stop_token& stop, bool may_create);

std::unique_ptr<base::Worker> make_database_sink(const stream::Client& client, const sinks::SinkSpec& spec,
                                                 const sinks::database::Options& options);

}  // namespace app
