#pragma once

#include "base/postgres.h"

namespace base::pg {

/// Takes the advisory lock called `name` for as long as `connection` lives, ending the backend that holds it. A frozen
/// predecessor thus loses its connection, and with it any transaction that it had open.
Result<> seize_lock(Connection& connection, std::string_view name);

/// Whether two connections lead to the very same database, whatever their addresses.
Result<bool> is_same_database(Connection& one, Connection& other);

}  // namespace base::pg
