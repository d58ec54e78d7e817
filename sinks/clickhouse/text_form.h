#pragma once

#include <string>
#include <string_view>

/// PostgreSQL's text for times and arrays, which a cell may have in other spellings too.
namespace sinks::clickhouse {

/// Takes the quoted element of an array that `text` starts with. False if it does not end.
[[nodiscard]] bool take_quoted_element(std::string_view& text, std::string& element);
/// In quotes only where PostgreSQL has them.
void append_element(std::string& out, std::string_view element, char delimiter);

/// Appends the value as PostgreSQL prints it in UTC. `delimiter` is zero unless it is an array. `element` is working
/// space.
void append_postgres_form(std::string& out, std::string_view text, bool has_times, char delimiter,
                          std::string& element);

}  // namespace sinks::clickhouse
