#pragma once

#include "app/checks/checks.h"
#include "connectors/postgres/catalog/catalog.h"

namespace app {

/// Checks a database sink against the tables that it selects from one source, to which `connection` leads. Its target
/// is left alone unless `with_target`. The findings have no subject. It changes nothing.
std::vector<Finding> check_database_sink(const Sink& sink, const Source& source, base::pg::Connection& connection,
                                         std::span<const connectors::postgres::TableFacts* const> tables,
                                         bool with_target, const std::stop_token& stop);

}  // namespace app
