#pragma once

#include "base/text/json.h"
#include "schemas/event.h"
#include "stream/client/client.h"

namespace app {

/// How much of a record to show. In a list, long parts are cut, and say so.
enum class Extent { kListed, kWhole };

/// A record as the HTTP API shows it. Its key, value and headers stay bytes, as `text` or `base64`, so that no JSON
/// parser on the way can round a number.
base::Json record_json(const stream::ConsumerRecord& record, Extent extent = Extent::kListed);
/// Each is that member of record_json().
base::Json key_json(const stream::ConsumerRecord::Bytes& key, Extent extent);
base::Json value_json(const stream::ConsumerRecord::Bytes& value, Extent extent);

/// What an event did to each column of its row, with the values as PostgreSQL's text. Each value is cut by itself, so
/// a large one hides no other.
base::Json change_json(schemas::Op op, const schemas::DecodedEvent& event, const schemas::TableSchema& table,
                       Extent extent);

/// Roughly how many bytes such JSON takes.
size_t shown_bytes(const base::Json& shown);

}  // namespace app
