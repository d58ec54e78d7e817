#pragma once

#include "connectors/source.h"
#include "stream/control_records.h"

namespace connectors {

/// As stream::write_gap(). If the gap takes in the inserts of an outbox, it also names that outbox's topics.
base::Result<> write_gap(const stream::Client& client, const SourceSpec& spec, std::string_view id, stream::Gap gap);

}  // namespace connectors
