#pragma once

#include <span>
#include <string>
#include <string_view>

#include "schemas/table.h"

namespace base {
class ByteWriter;
}

namespace schemas {

/// One column's value in one row. It borrows its text.
struct Cell {
  enum class State : uint8_t { kUnknown, kNull, kText };

  State state = State::kUnknown;
  /// Text that PostgreSQL reads back as the same value: t or f for a boolean, \x and hexadecimal for bytes, braces for
  /// an array. A cell that was decoded from an event keeps a timestamp in ISO 8601, with T and Z.
  std::string_view text;

  static constexpr Cell null() { return {State::kNull, {}}; }
  static constexpr Cell of(std::string_view text) { return {State::kText, text}; }

  [[nodiscard]] bool known() const { return state != State::kUnknown; }
  [[nodiscard]] bool is_null() const { return state == State::kNull; }
  bool operator==(const Cell&) const = default;
};

/// One cell for each column of a table's schema.
using Row = std::span<const Cell>;

/// Appends a value, given as PostgreSQL's text, in the JSON form that events have. `scratch` is working space.
void append_json_value(std::string& out, const Column& column, std::string_view text, std::string& scratch);
void append_json_value(base::ByteWriter& out, const Column& column, std::string_view text, std::string& scratch);

}  // namespace schemas
