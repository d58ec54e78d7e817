#include "schemas/formats/debezium/column_converter.h"

#include "base/text/encoding.h"
#include "schemas/formats/debezium/connect_schema.h"
#include "schemas/formats/debezium/envelope.h"
#include "schemas/formats/debezium/event_format.h"

namespace schemas::debezium {

ColumnConverter::ColumnConverter(const TableSchema& table, size_t column, Converter converter,
                                 const EventFormat& format)
    : column_(column), converter_(converter) {
  if (const auto* own = dynamic_cast<const DebeziumFormat*>(&format)) settings_ = own->settings();
  field_ = fields_of(table, settings_)[column];
  // Debezium would leave the column out.
  if (field_.omitted) field_.type = {.kind = Type::Kind::kText};
  if (converter == Converter::kJsonWithSchema) wrapper_ = wrapper_start(field_schema(field_, settings_).dump());
}

std::string_view ColumnConverter::convert(Row row) {
  const Cell& cell = row[column_];
  const bool has_value = cell.state == Cell::State::kText;
  if (converter_ == Converter::kString) return has_value ? text_of(cell) : std::string_view();
  text_ = wrapper_;
  append_cell(text_, field_, settings_, has_value ? cell : Cell::null(), false);
  if (!wrapper_.empty()) text_ += '}';
  return text_;
}

std::string_view ColumnConverter::text_of(const Cell& cell) {
  using Kind = Type::Kind;
  const Kind kind = field_.type.kind;
  const bool is_time = kind >= Kind::kDate && kind <= Kind::kInterval;
  if (field_.type.array || (kind != Kind::kBytes && kind != Kind::kBool && !is_time))
    return cell.text.empty() ? "" : cell.text;
  text_.clear();
  if (kind == Kind::kBytes) return base::append_from_hex(text_, cell.text.substr(2)) ? text_ : cell.text;
  append_header_cell(text_, field_, settings_, cell);
  return text_.starts_with('"') ? std::string_view(text_).substr(1, text_.size() - 2) : text_;
}

}  // namespace schemas::debezium
