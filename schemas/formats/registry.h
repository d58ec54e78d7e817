#pragma once

#include <map>
#include <memory>
#include <span>

#include "schemas/format.h"

namespace schemas {

/// Every event format. The first is the default.
std::span<const FormatKind* const> registered_formats();

/// The format of a source that names none.
std::shared_ptr<const EventFormat> default_format();

/// The format that a table's events are in. Fails if only a newer release has it.
base::Result<const FormatKind*> format_of(const TableSchema& table);

/// Reads an event in whichever format its table has. For one thread.
class AnyFormatDecoder {
 public:
  /// As FormatDecoder::decode().
  base::Result<DecodedEvent> decode(std::string_view value, std::string_view supplement, const TableSchema& table,
                                    base::Arena& arena);

 private:
  std::map<const FormatKind*, std::unique_ptr<FormatDecoder>> decoders_;
};

}  // namespace schemas
