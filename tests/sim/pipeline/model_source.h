#pragma once

#include "base/tasks/worker.h"
#include "connectors/postgres/slot/options.h"
#include "stream/client/client.h"
#include "tests/sim/pipeline/memory_store.h"
#include "tests/sim/pipeline/model_database.h"

namespace sim::pipeline {

/// A source of the ModelDatabase. It starts as PostgresSource does, without the checks of a real server's identity and
/// settings, and then runs the production CaptureEpoch. The references must outlive it.
std::unique_ptr<base::Worker> make_model_source(World& world, ModelDatabase& database, MemoryStoreFiles& store_files,
                                                stream::Client client, connectors::postgres::Options options);

}  // namespace sim::pipeline
