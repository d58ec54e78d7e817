#include "sinks/clickhouse/text_form.h"

#include <algorithm>

namespace sinks::clickhouse {
namespace {

void leave_iso_form(std::string& time) {
  constexpr size_t kDateSize = std::string_view("2000-01-01").size();
  if (time.size() <= kDateSize || time[kDateSize] != 'T') return;
  time[kDateSize] = ' ';
  if (time.ends_with('Z')) time.replace(time.size() - 1, 1, "+00");
}

bool needs_quotes(std::string_view element, char delimiter) {
  const auto lowered = [](char letter) { return static_cast<char>(letter | ' '); };
  return element.empty() || element.contains(delimiter) ||
         element.find_first_of("\"\\{} \t\n\r\v\f") != std::string_view::npos ||
         std::ranges::equal(element, std::string_view("null"), {}, lowered);
}

}  // namespace

bool take_quoted_element(std::string_view& text, std::string& element) {
  element.clear();
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '"') {
      text.remove_prefix(at + 1);
      return true;
    }
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    element += text[at];
  }
  return false;
}

void append_element(std::string& out, std::string_view element, char delimiter) {
  if (!needs_quotes(element, delimiter)) {
    out += element;
    return;
  }
  out += '"';
  for (const char letter : element) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
  }
  out += '"';
}

void append_postgres_form(std::string& out, std::string_view text, bool has_times, char delimiter,
                          std::string& element) {
  if (delimiter == 0) {
    element = text;
    if (has_times) leave_iso_form(element);
    out += element;
    return;
  }
  const char ends[] = {delimiter, '{', '}'};
  // An array that starts with its bounds has no other spelling.
  for (const bool has_braces = text.starts_with('{'); has_braces && !text.empty();) {
    if (text.starts_with('"')) {
      if (!take_quoted_element(text, element)) break;
    } else {
      element = text.substr(0, std::max<size_t>(text.find_first_of(ends, 0, sizeof ends), 1));
      text.remove_prefix(element.size());
      if (element == "NULL" || std::ranges::count(ends, element.front()) > 0) {
        out += element;
        continue;
      }
    }
    if (has_times) leave_iso_form(element);
    append_element(out, element, delimiter);
  }
  out += text;
}

}  // namespace sinks::clickhouse
