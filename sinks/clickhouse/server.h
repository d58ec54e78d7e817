#pragma once

#include "sinks/clickhouse/client.h"
#include "sinks/clickhouse/column_type.h"

/// What the sink asks of the server and its database as a whole.
namespace sinks::clickhouse {

/// Fails if the server is too old. Gives the years that its dates can have.
base::Result<YearRange> probe_server(Client& client);

/// Creates the database unless it is there. Fails if the sink cannot keep tables right in one of its engine.
base::Result<> prepare_database(Client& client);

/// Fails if prepare_database() would, or if the login lacks a right. Gives warnings. It changes nothing.
base::Result<std::vector<base::Error>> check_database(Client& client);

}  // namespace sinks::clickhouse
