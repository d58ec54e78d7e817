#include "schemas/formats/waltide/event_decoder.h"

#include <simdjson.h>

#include <algorithm>

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace schemas {
namespace {

namespace json = simdjson::ondemand;

/// PostgreSQL's own limit.
constexpr int kMaxArrayDimensions = 6;

[[noreturn]] void reject() { throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE); }

base::Failure malformed(const TableSchema& schema, const simdjson::simdjson_error& error) {
  return base::fail("an event does not fit version {} of table {}: {}", schema.version, schema.name.text(),
                    error.what())
      .fix("let nothing else write to topic {}", schema.topic);
}

}  // namespace

/// Its functions throw simdjson_error.
class EventDecoder::Parser {
 public:
  json::document open(std::string_view text) {
    padded_.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(text);
    return parser_.iterate(padded_.data(), padded_.size(), padded_.capacity());
  }

  std::optional<Row> optional_row(json::value value, const TableSchema& schema, base::Arena& arena) {
    if (value.type() == json::json_type::null) return std::nullopt;
    return row(value.get_object(), schema, arena);
  }

  Row row(json::object object, const TableSchema& schema, base::Arena& arena) {
    cells_.assign(schema.columns.size(), Cell());
    for_each_member(object, schema, [&](size_t index, json::value value) {
      cells_[index] = cell(value, schema.columns[index], arena);
    });
    return arena.copy<Cell>(cells_);
  }

  /// Sets those of `cells` that a row of an event in Debezium's format has and that are not set yet. An object stands
  /// for a value that is not known.
  void fill(json::value row, std::vector<std::optional<Cell>>& cells, const TableSchema& schema, base::Arena& arena) {
    if (row.type() == json::json_type::null) return;
    cells.resize(schema.columns.size());
    for_each_member(row.get_object(), schema, [&](size_t index, json::value value) {
      if (cells[index]) return;
      cells[index] = value.type() == json::json_type::object ? Cell() : cell(value, schema.columns[index], arena);
    });
  }

 private:
  static void for_each_member(json::object object, const TableSchema& schema, const auto& visit) {
    const size_t count = schema.columns.size();
    size_t index = 0;
    for (auto field : object) {
      const std::string_view name = field.unescaped_key();
      // Members nearly always come in the schema's order.
      if (index >= count || schema.columns[index].name != name) {
        index = schema.find_column(name).value_or(count);
        if (index == count) reject();
      }
      visit(index++, field.value());
    }
  }

  Cell cell(json::value value, const Column& column, base::Arena& arena) {
    const json::json_type type = value.type();
    if (type == json::json_type::null) return Cell::null();
    if (type == json::json_type::array) {
      array_.clear();
      append_array(value, column, 1);
      return Cell::of(arena.copy(array_));
    }
    return Cell::of(arena.copy(scalar(value, type, column.array_delimiter == 0 ? column.kind : ValueKind::kText)));
  }

  /// Valid until the next call.
  std::string_view scalar(json::value value, json::json_type type, ValueKind kind) {
    if (type == json::json_type::boolean) return value.get_bool() ? "t" : "f";
    if (type == json::json_type::number) {
      const std::string_view token = value.raw_json_token();
      return token.back() > ' ' ? token : base::trim(token);
    }
    const std::string_view text = value.get_string();
    if (kind != ValueKind::kBytes) return text;
    bytes_.clear();
    if (!base::append_from_base64(bytes_, text)) reject();
    hex_ = "\\x";
    base::append_hex(hex_, bytes_);
    return hex_;
  }

  void append_array(json::value array, const Column& column, int dimension) {
    if (dimension > kMaxArrayDimensions || column.array_delimiter == 0) reject();
    array_ += '{';
    for (json::value element : array.get_array()) {
      if (array_.back() != '{') array_ += column.array_delimiter;
      const json::json_type type = element.type();
      if (type == json::json_type::array) {
        append_array(element, column, dimension + 1);
      } else if (type == json::json_type::null) {
        array_ += "NULL";
      } else {
        append_element(scalar(element, type, column.kind), column.array_delimiter);
      }
    }
    array_ += '}';
  }

  /// Quotes where PostgreSQL would, so that the text is what it printed.
  void append_element(std::string_view text, char delimiter) {
    const bool quoted = text.empty() || text.contains(delimiter) ||
                        text.find_first_of("{}\"\\ \t\n\r\v\f") != std::string_view::npos ||
                        (text.size() == 4 && base::to_lower(text) == "null");
    if (quoted) array_ += '"';
    for (const char letter : text) {
      if (letter == '"' || letter == '\\') array_ += '\\';
      array_ += letter;
    }
    if (quoted) array_ += '"';
  }

  json::parser parser_;
  std::string padded_;
  std::vector<Cell> cells_;
  std::string array_;
  std::string bytes_;
  std::string hex_;
};

EventDecoder::EventDecoder() : parser_(std::make_unique<Parser>()) {}

EventDecoder::~EventDecoder() = default;

base::Result<DecodedEvent> EventDecoder::decode(std::string_view value, const TableSchema& schema, base::Arena& arena) {
  try {
    json::document document = parser_->open(value);
    json::object object = document.get_object();
    DecodedEvent event;
    event.id = arena.copy(std::string_view(object.find_field("id")));
    event.before = parser_->optional_row(object.find_field("before"), schema, arena);
    event.after = parser_->optional_row(object.find_field("after"), schema, arena);
    return event;
  } catch (const simdjson::simdjson_error& error) {
    return malformed(schema, error);
  }
}

base::Result<DecodedEvent> EventDecoder::decode_debezium(std::string_view value, std::string_view supplement,
                                                         const TableSchema& schema, base::Arena& arena) {
  try {
    DecodedEvent event;
    std::vector<std::optional<Cell>> before;
    std::vector<std::optional<Cell>> after;
    const auto fill = [&](json::object object) {
      parser_->fill(object.find_field("before"), before, schema, arena);
      parser_->fill(object.find_field("after"), after, schema, arena);
    };
    json::document document = parser_->open(supplement);
    json::object object = document.get_object();
    event.id = arena.copy(std::string_view(object.find_field("id")));
    fill(object);
    document = parser_->open(value);
    object = document.get_object();
    fill(value.starts_with(R"({"schema":)") ? json::object(object.find_field("payload")) : object);

    const auto to_row = [&](const std::vector<std::optional<Cell>>& found) -> std::optional<Row> {
      std::vector<Cell> cells(found.size());
      std::ranges::transform(found, cells.begin(), [](const auto& cell) { return cell.value_or(Cell()); });
      return cells.empty() ? std::nullopt : std::optional<Row>(arena.copy<Cell>(cells));
    };
    event.before = to_row(before);
    event.after = to_row(after);
    return event;
  } catch (const simdjson::simdjson_error& error) {
    return malformed(schema, error);
  }
}

base::Result<Row> EventDecoder::decode_row(std::string_view object, const TableSchema& schema, base::Arena& arena) {
  try {
    json::document document = parser_->open(object);
    return parser_->row(document.get_object(), schema, arena);
  } catch (const simdjson::simdjson_error& error) {
    return malformed(schema, error);
  }
}

}  // namespace schemas
