#pragma once

#include "app/checks/checks.h"
#include "connectors/postgres/catalog/sizes.h"

namespace app {

/// Compares the space that a source's first copy needs with the free space in its data folder. A copy that cannot fit
/// blocks the start, unless the source `has_run` and so may have made its copy already.
Finding check_disk(const Source& source, connectors::postgres::DiskNeed need, bool has_run);

}  // namespace app
