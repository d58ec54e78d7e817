#pragma once

#include "app/verify/cutover.h"

namespace app::verify {

/// Gives a PostgreSQL target's sequences the source's values, and makes those that no column uses. `ready` are the
/// tables that the target has whole.
base::Result<> set_sequences(DatabaseReplica& replica, std::span<const TablePair> ready, Cutover& done);

}  // namespace app::verify
