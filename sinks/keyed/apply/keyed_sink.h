#pragma once

#include "base/tasks/worker.h"
#include "sinks/keyed/config.h"

namespace sinks::keyed {

/// A sink that ends with each key of its sources' tables equal in the target. One member of its group writes each
/// source, and the others stand by.
std::unique_ptr<base::Worker> make_sink(const stream::Client& client, const SinkSpec& spec, const Options& options);

}  // namespace sinks::keyed
