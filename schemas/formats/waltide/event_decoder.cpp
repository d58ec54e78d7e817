#include "schemas/formats/waltide/event_decoder.h"

#include "schemas/formats/waltide/plain_event.h"
#include "schemas/formats/waltide/row_parser.h"

namespace schemas {

namespace json = simdjson::ondemand;

EventDecoder::EventDecoder() : parser_(std::make_unique<RowParser>()) {}

EventDecoder::~EventDecoder() = default;

base::Result<DecodedEvent> EventDecoder::decode(std::string_view value, const TableSchema& schema, base::Arena& arena) {
  if (const std::optional<DecodedEvent> plain = read_plain_event(value, schema, arena)) return *plain;
  try {
    json::document document = parser_->open(value);
    json::object object = document.get_object();
    DecodedEvent event;
    event.id = arena.copy(std::string_view(object.find_field("id")));
    event.before = parser_->optional_row(object.find_field("before"), schema, arena);
    event.after = parser_->optional_row(object.find_field("after"), schema, arena);
    return event;
  } catch (const simdjson::simdjson_error& error) {
    return RowParser::malformed(schema, error);
  }
}

base::Result<Row> EventDecoder::decode_row(std::string_view object, const TableSchema& schema, base::Arena& arena) {
  try {
    json::document document = parser_->open(object);
    return parser_->row(document.get_object(), schema, arena);
  } catch (const simdjson::simdjson_error& error) {
    return RowParser::malformed(schema, error);
  }
}

}  // namespace schemas
