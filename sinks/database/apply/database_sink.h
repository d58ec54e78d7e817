#pragma once

#include "sinks/database/target.h"

namespace sinks::database {

/// A sink that keeps a database equal to its sources' tables, exactly once. Each shard of each source has one
/// connection, in one member of the sink's group, and the other members stand by for it.
std::unique_ptr<base::Worker> make_sink(const stream::Client& client, const SinkSpec& spec, const Options& options,
                                        const OpenTarget& open);

}  // namespace sinks::database
