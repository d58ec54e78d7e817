#pragma once

#include <memory>

#include "connectors/postgres/slot/options.h"
#include "schemas/position.h"
#include "stream/client/client.h"

namespace connectors::postgres {

std::unique_ptr<base::Worker> make_source(stream::Client client, Options options);

/// A position after every change that the database has committed, and before any to come, whether or not the source is
/// running. Nothing if it has never run, or if its database or the brokers do not answer.
std::optional<schemas::Position> find_current_position(const stream::Client& client, const Options& options);

}  // namespace connectors::postgres
