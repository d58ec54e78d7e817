#pragma once

#include <string>
#include <string_view>

/// Puts any bytes into ClickHouse's SQL, as printable ASCII.
namespace sinks::clickhouse {

std::string quote_string(std::string_view text);
std::string quote_name(std::string_view name);
std::string quote_table(std::string_view database, std::string_view table);

}  // namespace sinks::clickhouse
