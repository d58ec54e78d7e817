#include "schemas/value.h"

#include <tuple>

#include "base/byte_writer.h"
#include "base/text/encoding.h"
#include "base/text/json.h"

namespace schemas {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

void append_bytes(base::ByteWriter& out, std::string_view text) {
  // Whole groups of three bytes encode on their own, so a large value needs no copy of its own.
  constexpr size_t kStepDigits = size_t{2} * 3 * 1024;
  thread_local std::string bytes;
  thread_local std::string encoded;
  out += '"';
  for (size_t at = 2; at < text.size(); at += kStepDigits) {
    bytes.clear();
    std::ignore = base::append_from_hex(bytes, text.substr(at, kStepDigits));
    encoded.clear();
    base::append_base64(encoded, bytes);
    out += encoded;
  }
  out += '"';
}

/// Years of four digits in our era become ISO 8601. The rest stay as PostgreSQL wrote them.
void append_timestamp(base::ByteWriter& out, std::string_view text, bool with_zone) {
  constexpr size_t kDateSize = std::string_view("2000-01-01").size();
  constexpr std::string_view kUtc = "+00";
  const bool ordinary = text.size() > kDateSize && text[kDateSize] == ' ' && is_digit(text.back()) &&
                        (!with_zone || text.ends_with(kUtc));
  if (!ordinary) return base::append_json_string(out, text);
  out += '"';
  out += text.substr(0, kDateSize);
  out += 'T';
  out += text.substr(kDateSize + 1, text.size() - kDateSize - 1 - (with_zone ? kUtc.size() : 0));
  out += with_zone ? "Z\"" : "\"";
}

void append_scalar(base::ByteWriter& out, ValueKind kind, std::string_view text) {
  switch (kind) {
    case ValueKind::kBool:
      out += text == "t" ? "true" : "false";
      return;
    case ValueKind::kInteger:
    case ValueKind::kFloat:
      if (text.empty() || !is_digit(text.back())) break;  // NaN or an infinity.
      out += text;
      return;
    case ValueKind::kBytes:
      return append_bytes(out, text);
    case ValueKind::kTimestamp:
    case ValueKind::kTimestampTz:
      return append_timestamp(out, text, kind == ValueKind::kTimestampTz);
    default:
      break;
  }
  base::append_json_string(out, text);
}

/// Takes the quoted element at the start of `text`, and leaves its content in `element`.
void take_quoted(std::string_view& text, std::string& element) {
  element.clear();
  size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    element += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
}

void append_array(base::ByteWriter& out, const Column& column, std::string_view text, std::string& scratch) {
  const char ends[] = {column.array_delimiter, '}'};
  while (!text.empty()) {
    const char next = text.front();
    if (next == '{' || next == '}' || next == column.array_delimiter) {
      out += next == '{' ? '[' : next == '}' ? ']' : ',';
      text.remove_prefix(1);
    } else if (next == '"') {
      take_quoted(text, scratch);
      append_scalar(out, column.kind, scratch);
    } else {
      const std::string_view element = text.substr(0, text.find_first_of(ends, 0, sizeof ends));
      text.remove_prefix(element.size());
      element == "NULL" ? void(out += "null") : append_scalar(out, column.kind, element);
    }
  }
}

}  // namespace

void append_json_value(std::string& out, const Column& column, std::string_view text, std::string& scratch) {
  base::ByteWriter writer(out);
  append_json_value(writer, column, text, scratch);
}

void append_json_value(base::ByteWriter& out, const Column& column, std::string_view text, std::string& scratch) {
  if (column.array_delimiter == 0) return append_scalar(out, column.kind, text);
  // An array whose bounds do not start at 1 begins with them, and JSON has no place for those.
  text.starts_with('{') ? append_array(out, column, text, scratch) : base::append_json_string(out, text);
}

}  // namespace schemas
