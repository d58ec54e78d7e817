#pragma once

#include "sinks/database/target.h"
#include "sinks/sink.h"

namespace sinks::database {

/// A sink that keeps a database equal to its sources' tables, in whole source transactions and exactly once. For each
/// source, one member of the sink's group works and the others stand by.
std::unique_ptr<base::Worker> make_sink(const base::kafka::Cluster& cluster, const SinkSpec& spec, Existing existing,
                                        const OpenTarget& open);

}  // namespace sinks::database
