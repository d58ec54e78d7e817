#pragma once

#include "connectors/postgres/tables/source_database.h"

namespace connectors::postgres {

/// The SourceDatabase that is a real server. Both arguments must outlive it.
std::unique_ptr<SourceDatabase> make_sql_database(base::pg::Connection& connection, const Options& options);

}  // namespace connectors::postgres
