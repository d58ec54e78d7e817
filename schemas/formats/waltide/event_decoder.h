#pragma once

#include <memory>

#include "base/arena.h"
#include "schemas/event.h"

namespace schemas {

class RowParser;

/// Reads back what EventEncoder wrote. A column that is left out becomes an unknown cell. All that it returns lives in
/// the caller's arena. For one thread.
class EventDecoder {
 public:
  EventDecoder();
  ~EventDecoder();

  base::Result<DecodedEvent> decode(std::string_view value, const TableSchema& schema, base::Arena& arena);

  /// Reads one JSON object of columns: a key, or the old row in a key change's header.
  base::Result<Row> decode_row(std::string_view object, const TableSchema& schema, base::Arena& arena);

 private:
  std::unique_ptr<RowParser> parser_;
};

}  // namespace schemas
