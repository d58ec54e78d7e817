#include "schemas/formats/registry.h"

#include <array>

#include "schemas/formats/debezium/event_format.h"
#include "schemas/formats/waltide/event_format.h"

namespace schemas {

std::span<const FormatKind* const> registered_formats() {
  static const std::array kFormats = {
      &waltide::format_kind(),
      &debezium::format_kind(),
  };
  return kFormats;
}

std::shared_ptr<const EventFormat> default_format() { return waltide::event_format(); }

base::Result<const FormatKind*> format_of(const TableSchema& table) {
  if (table.format.name.empty()) return registered_formats().front();
  for (const FormatKind* kind : registered_formats()) {
    if (kind->name() == table.format.name) return kind;
  }
  return base::fail("topic {} has `format: {}`, which this release cannot read", table.topic, table.format.name)
      .fix("upgrade Waltide");
}

base::Result<DecodedEvent> AnyFormatDecoder::decode(std::string_view value, std::string_view supplement,
                                                    const TableSchema& table, base::Arena& arena) {
  WT_ASSIGN(const FormatKind* kind, format_of(table));
  std::unique_ptr<FormatDecoder>& decoder = decoders_[kind];
  if (!decoder) decoder = kind->make_decoder();
  return decoder->decode(value, supplement, table, arena);
}

}  // namespace schemas
