#pragma once

#include "app/api/topics/topics.h"
#include "stream/avro/registry_address.h"

/// `registry` is for the records in Avro that no source wrote as a table's events.
namespace app {

/// A page of records.
base::Result<base::Json> read_topic(const stream::Client& client, const stream::RegistryAddress& registry,
                                    const base::Json& request);

/// One record, whole.
base::Result<base::Json> read_record(const stream::Client& client, const stream::RegistryAddress& registry,
                                     const base::Json& request);

}  // namespace app
