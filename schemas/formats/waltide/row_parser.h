#pragma once

#include <simdjson.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/arena.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/event.h"

namespace schemas {

/// Parses rows whose values are written as in Waltide's own format. Its functions throw simdjson_error. For one thread.
class RowParser {
 public:
  /// The error to return for what was thrown.
  static base::Failure malformed(const TableSchema& schema, const simdjson::simdjson_error& error) {
    return base::fail("an event does not fit version {} of table {}: {}", schema.version, schema.name.text(),
                      error.what())
        .fix("let nothing else write to topic {}", schema.topic);
  }

  simdjson::ondemand::document open(std::string_view text) {
    padded_.reserve(text.size() + simdjson::SIMDJSON_PADDING);
    padded_.assign(text);
    return parser_.iterate(padded_.data(), padded_.size(), padded_.capacity());
  }

  std::optional<Row> optional_row(simdjson::ondemand::value value, const TableSchema& schema, base::Arena& arena) {
    if (value.type() == simdjson::ondemand::json_type::null) return std::nullopt;
    return row(value.get_object(), schema, arena);
  }

  Row row(simdjson::ondemand::object object, const TableSchema& schema, base::Arena& arena) {
    cells_.assign(schema.columns.size(), Cell());
    for_each_member(object, schema, [&](size_t index, simdjson::ondemand::value value) {
      cells_[index] = cell(value, schema.columns[index], arena);
    });
    return arena.copy<Cell>(cells_);
  }

  /// Sets those of `cells` that `row` has and that are not set yet. An object stands for a value that is not known.
  void fill(simdjson::ondemand::value row, std::vector<std::optional<Cell>>& cells, const TableSchema& schema,
            base::Arena& arena) {
    if (row.type() == simdjson::ondemand::json_type::null) return;
    cells.resize(schema.columns.size());
    for_each_member(row.get_object(), schema, [&](size_t index, simdjson::ondemand::value value) {
      if (cells[index]) return;
      cells[index] =
          value.type() == simdjson::ondemand::json_type::object ? Cell() : cell(value, schema.columns[index], arena);
    });
  }

 private:
  /// PostgreSQL's own limit.
  static constexpr int kMaxArrayDimensions = 6;

  [[noreturn]] static void reject() { throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE); }

  static void for_each_member(simdjson::ondemand::object object, const TableSchema& schema, const auto& visit) {
    const size_t count = schema.columns.size();
    size_t index = 0;
    for (auto field : object) {
      const std::string_view name = field.unescaped_key();
      // Members nearly always come in the schema's order.
      if (index >= count || schema.columns[index].name != name) {
        index = schema.find_column(name).value_or(count);
        // It is one that without_computed_columns() has taken out.
        if (index == count && std::ranges::count(schema.generated, name, &GeneratedColumn::name) > 0) continue;
        if (index == count) reject();
      }
      visit(index++, field.value());
    }
  }

  Cell cell(simdjson::ondemand::value value, const Column& column, base::Arena& arena) {
    const simdjson::ondemand::json_type type = value.type();
    if (type == simdjson::ondemand::json_type::null) return Cell::null();
    if (type == simdjson::ondemand::json_type::array) {
      array_.clear();
      append_array(value, column, 1);
      return Cell::of(arena.copy(array_));
    }
    return Cell::of(arena.copy(scalar(value, type, column.array_delimiter == 0 ? column.kind : ValueKind::kText)));
  }

  /// Valid until the next call.
  std::string_view scalar(simdjson::ondemand::value value, simdjson::ondemand::json_type type, ValueKind kind) {
    if (type == simdjson::ondemand::json_type::boolean) return value.get_bool() ? "t" : "f";
    if (type == simdjson::ondemand::json_type::number) {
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

  void append_array(simdjson::ondemand::value array, const Column& column, int dimension) {
    if (dimension > kMaxArrayDimensions || column.array_delimiter == 0) reject();
    array_ += '{';
    for (simdjson::ondemand::value element : array.get_array()) {
      if (array_.back() != '{') array_ += column.array_delimiter;
      const simdjson::ondemand::json_type type = element.type();
      if (type == simdjson::ondemand::json_type::array) {
        append_array(element, column, dimension + 1);
      } else if (type == simdjson::ondemand::json_type::null) {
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

  simdjson::ondemand::parser parser_;
  std::string padded_;
  std::vector<Cell> cells_;
  std::string array_;
  std::string bytes_;
  std::string hex_;
};

}  // namespace schemas
