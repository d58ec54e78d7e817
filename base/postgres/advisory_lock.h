#pragma once

#include "base/postgres/connection.h"

namespace base::pg {

/// Takes the advisory lock called `name` for as long as `connection` lives, terminating the backend that holds it. This
/// fences a frozen predecessor, which loses its connection and any open transaction. A holder that keeps sending
/// statements is alive: unless `by_force`, it is left alone, and the result is false after a while.
Result<bool> take_over_lock(Connection& connection, std::string_view name, bool by_force = false);

/// Takes that lock only if it is free. Each success needs its own release_lock().
Result<bool> try_lock(Connection& connection, std::string_view name);
Result<> release_lock(Connection& connection, std::string_view name);
/// In a transaction, terminates the backend that holds that lock, if any, and waits until it is gone.
Result<> end_lock_holder(Connection& connection, std::string_view name);

/// Whether two connections lead to the very same database, whatever their addresses.
Result<bool> is_same_database(Connection& one, Connection& other);

}  // namespace base::pg
