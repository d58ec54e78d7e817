#pragma once

#include "base/text/json.h"
#include "stream/client/client.h"

namespace app {

/// A record as the HTTP API shows it. Its key, value and headers stay bytes, as `text` or `base64`, so that no JSON
/// parser on the way can round a number. Long ones are cut, and say so.
base::Json record_json(const stream::ConsumerRecord& record);

/// Roughly how many of the record's bytes record_json() includes.
size_t shown_bytes(const stream::ConsumerRecord& record);

}  // namespace app
