#include "sinks/clickhouse/quoting.h"

#include "base/text/encoding.h"

namespace sinks::clickhouse {
namespace {

std::string enclose(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char letter : text) {
    if (letter >= ' ' && letter <= '~' && letter != quote && letter != '\\') {
      quoted += letter;
    } else {
      quoted += "\\x";
      base::append_hex(quoted, {&letter, 1});
    }
  }
  return quoted + quote;
}

}  // namespace

std::string quote_string(std::string_view text) { return enclose(text, '\''); }

std::string quote_name(std::string_view name) { return enclose(name, '`'); }

std::string quote_table(std::string_view database, std::string_view table) {
  return quote_name(database) + "." + quote_name(table);
}

}  // namespace sinks::clickhouse
