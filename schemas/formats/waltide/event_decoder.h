#pragma once

#include <memory>

#include "base/arena.h"
#include "schemas/event.h"

namespace schemas {

struct DecodedEvent {
  std::string_view id;
  std::optional<Row> before;
  std::optional<Row> after;
};

/// Reads back what EventEncoder wrote. A column that is left out becomes an unknown cell. All that it returns lives in
/// the caller's arena. For one thread.
class EventDecoder {
 public:
  EventDecoder();
  ~EventDecoder();

  base::Result<DecodedEvent> decode(std::string_view value, const TableSchema& schema, base::Arena& arena);
  /// Reads an event in Debezium's format. With its supplement, the rows are those that Waltide's format would have.
  base::Result<DecodedEvent> decode_debezium(std::string_view value, std::string_view supplement,
                                             const TableSchema& schema, base::Arena& arena);

  /// Reads one JSON object of columns: a key, or the old row in a key change's header.
  base::Result<Row> decode_row(std::string_view object, const TableSchema& schema, base::Arena& arena);

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace schemas
