#include "sinks/hook/lookup/sql.h"

#include <algorithm>
#include <cctype>

#include "base/text/text.h"

namespace sinks::hook {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
/// Stands for a placeholder while the text around it is scanned.
constexpr char kHole = '\0';

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || (letter & 0x80) != 0;
}

size_t end_of(std::string_view sql, std::string_view closing, size_t from) {
  const size_t found = sql.find(closing, from);
  return found == kNowhere ? sql.size() : found + closing.size();
}

size_t end_of_block_comment(std::string_view sql, size_t at) {
  int depth = 0;
  do {
    const std::string_view pair = sql.substr(at, 2);
    const int change = pair == "/*" ? 1 : pair == "*/" ? -1 : 0;
    depth += change;
    at += change == 0 ? 1 : 2;
  } while (depth > 0 && at < sql.size());
  return at;
}

/// Of a string like E'it\'s', given the place after its first quote.
size_t end_of_escape_string(std::string_view sql, size_t at) {
  while (at < sql.size() && (sql[at] != '\'' || sql.substr(at, 2) == "''"))
    at += sql[at] == '\\' || sql[at] == '\'' ? 2 : 1;
  return std::min(at + 1, sql.size());
}

/// Of the comment, quoted text, word or other character that starts at `at`.
size_t end_of_token(std::string_view sql, size_t at) {
  const std::string_view rest = sql.substr(at);
  if (rest.starts_with("--")) return end_of(sql, "\n", at);
  if (rest.starts_with("/*")) return end_of_block_comment(sql, at);
  if (rest.starts_with("E'") || rest.starts_with("e'")) return end_of_escape_string(sql, at + 2);
  if (rest[0] == '\'' || rest[0] == '"') return end_of(sql, rest.substr(0, 1), at + 1);
  if (rest[0] != '$' && !is_name_letter(rest[0])) return at + 1;
  size_t size = 1;
  while (size < rest.size() && (is_name_letter(rest[size]) || (rest[size] == '$' && rest[0] != '$'))) ++size;
  const bool is_dollar_quote = rest[0] == '$' && rest.substr(size).starts_with('$');
  return is_dollar_quote ? end_of(sql, rest.substr(0, size + 1), at + size + 1) : at + size;
}

/// Gives how many bytes at its end are no part of the statement: a semicolon, and the comments after that.
base::Result<size_t> scan_statement(std::string_view sql) {
  size_t semicolon = sql.size();
  for (size_t at = 0; at < sql.size();) {
    const std::string_view token = sql.substr(at, end_of_token(sql, at) - at);
    const bool is_blank = token.starts_with("--") || token.starts_with("/*") || base::trim(token).empty();
    if (token.size() > 1 && token.contains(kHole)) {
      return base::bad_usage("a placeholder stands inside {}", is_blank ? "a comment" : "quotes")
          .fix("let it stand alone, as in name = {{{{ name }}}} or name LIKE {{{{ name }}}} || '%'");
    }
    if (token.size() > 1 && token[0] == '$' && token[1] >= '0' && token[1] <= '9')
      return base::bad_usage("the query has the parameter {}", token).fix("name the value, as in {{{{ id }}}}");
    if (semicolon < at && !is_blank) return base::bad_usage("a lookup is a single statement").fix("write one SELECT");
    if (token == ";") semicolon = at;
    at += token.size();
  }
  return sql.size() - semicolon;
}

/// The query with `spell(number)` for each placeholder.
std::string filled_query(const rules::Template& query, const auto& spell) {
  const std::vector<std::string> parts = query.fixed_parts();
  std::string sql = parts[0];
  for (size_t number = 1; number < parts.size(); ++number) sql += spell(number) + parts[number];
  return sql;
}

}  // namespace

base::Result<rules::Template> parse_lookup_sql(std::string_view text) {
  WT_ASSIGN(const rules::Template query, rules::Template::parse(text));
  if (query.uses_lookups())
    return base::bad_usage("a lookup cannot use the result of another").fix("join the tables in one query");
  WT_ASSIGN(const size_t surplus, scan_statement(query.sample(std::string(1, kHole))));
  text.remove_suffix(surplus);
  if (base::trim(text).empty()) return base::bad_usage("the query is empty").fix("write a SELECT");
  return rules::Template::parse(text);
}

std::string single_sql(const rules::Template& query, std::span<const std::string> types) {
  return filled_query(query, [&](size_t number) {
    return fmt::format("(${}{}{})", number, types[number - 1].empty() ? "" : "::", types[number - 1]);
  });
}

std::string batch_sql(const rules::Template& query, std::span<const std::string> types, int64_t rows_each) {
  std::vector<std::string> arrays;
  std::string names;
  for (size_t number = 1; number <= std::max<size_t>(types.size(), 1); ++number) {
    arrays.push_back(fmt::format("${}::text[]", number));
    names += fmt::format("waltide_{}, ", number);
  }
  const std::string inner =
      filled_query(query, [&](size_t number) { return fmt::format("(waltide_{}::{})", number, types[number - 1]); });
  return fmt::format(
      "select waltide_events.waltide_place, waltide_found.* "
      "from unnest({}) with ordinality waltide_events({}waltide_place), "
      "lateral (select * from (\n{}\n) waltide_query limit {}) waltide_found",
      base::join(arrays, ", "), names, inner, rows_each);
}

}  // namespace sinks::hook
