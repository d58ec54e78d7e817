#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schemas/table.h"

namespace schemas {

/// A type as SQL spells it, taken apart. `timestamp(3) with time zone` has the name "timestamp with time zone" and the
/// modifier 3.
struct TypeName {
  /// Without quotes. An array's ends in [], so that it never equals the name of its elements' type.
  std::string name;
  /// The numbers in the parentheses. Empty if anything else is there too, as in geometry(Point,4326).
  std::vector<int64_t> modifiers;

  static TypeName parse(std::string_view spelling);
  /// Like parse(), but a domain among `types` gives its base type.
  static TypeName resolve(std::string_view spelling, std::span<const UserType> types);
  static TypeName of(const TableSchema& table, const Column& column) { return resolve(column.type, table.types); }

  [[nodiscard]] bool is_array() const { return name.ends_with("[]"); }
  /// The name of an array's elements' type, or else the type's own.
  [[nodiscard]] std::string_view element_name() const;
};

/// The type that is called schema.name, or null if it is not among `types`.
const UserType* find_user_type(std::span<const UserType> types, std::string_view name);

/// Whether PostgreSQL's type `wide` holds every value of its type `narrow`, with the same text.
bool can_hold(std::string_view wide, std::string_view narrow);
/// Whether `text`, a value of a type that can hold `narrow`, is also a value of `narrow`.
bool is_value_of(std::string_view narrow, std::string_view text);

}  // namespace schemas
