#pragma once

#include "app/api/topics/topics.h"

namespace app {

/// One record, whole. Pages of records are read by read_topic().
base::Result<base::Json> read_record(const stream::Client& client, const base::Json& request);

}  // namespace app
