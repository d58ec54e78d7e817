#include "sinks/opensearch/document.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/type_name.h"
#include "sinks/keyed/key_text.h"
#include "sinks/opensearch/mapping.h"

namespace sinks::opensearch {
namespace {

using base::Json;
using schemas::ValueKind;

constexpr size_t kMaxIdBytes = 512;
/// A tilde, and a SHA-256 digest in hexadecimal.
constexpr size_t kHashedIdBytes = 65;
constexpr size_t kShownValueBytes = 60;
constexpr size_t kDayBytes = std::string_view("2000-01-01").size();

bool is_decimal_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Not NaN or an infinity.
bool is_finite_number(std::string_view text) { return !text.empty() && is_decimal_digit(text.back()); }

bool is_timestamp(ValueKind kind) { return kind == ValueKind::kTimestamp || kind == ValueKind::kTimestampTz; }

/// A time comes in either of two forms, and must have the same id in both.
void append_key_part(std::string& out, const schemas::Column& column, const schemas::Cell& cell) {
  if (cell.is_null()) {
    out += '\0';  // No value of PostgreSQL's has one.
  } else if (is_timestamp(column.kind)) {
    const auto start = std::ssize(out);
    std::string scratch;
    schemas::append_json_value(out, column, cell.text, scratch);
    out.erase(std::remove(out.begin() + start, out.end(), '"'), out.end());
  } else {
    out += cell.text;
  }
}

/// Puts a backslash before each colon and backslash from `start` on.
void escape_key_part(std::string& out, size_t start) {
  const auto is_special = [](char letter) { return letter == ':' || letter == '\\'; };
  size_t from = out.size();
  out.resize(from + std::ranges::count_if(std::string_view(out).substr(start), is_special));
  for (size_t to = out.size(); to > from;) {
    out[--to] = out[--from];
    if (is_special(out[to])) out[--to] = '\\';
  }
}

/// Whether a double gives the same number back when it is printed in its shortest form.
bool survives_double(std::string_view text) {
  if (text.size() <= std::numeric_limits<double>::digits10) return true;
  const std::optional<double> value = base::parse_number<double>(text);
  if (!value) return false;
  std::array<char, 32> buffer{};
  std::string_view shortest(buffer.data(),
                            std::to_chars(buffer.begin(), buffer.end(), *value, std::chars_format::scientific).ptr);
  const auto significant = [](std::string_view number) {
    const size_t first = number.find_first_not_of("-0.");
    if (first == std::string_view::npos) return std::string_view();
    return number.substr(first, number.find_last_not_of("0.") + 1 - first);
  };
  shortest = significant(shortest.substr(0, shortest.find('e')));
  for (const char digit : significant(text)) {
    if (digit == '.') continue;
    if (shortest.starts_with('.')) shortest.remove_prefix(1);
    if (!shortest.starts_with(digit)) return false;
    shortest.remove_prefix(1);
  }
  return shortest.empty();
}

bool is_in_years_1_to_9999(std::string_view text) {
  return text.size() >= kDayBytes && text[4] == '-' && !text.ends_with("BC");
}

/// Nanoseconds since 1970, in 63 bits.
bool fits_date_nanos(std::string_view text) {
  if (!is_in_years_1_to_9999(text)) return false;
  const std::string_view day = text.substr(0, kDayBytes);
  if (day != "2262-04-11") return day >= "1970-01-01" && day < "2262-04-11";
  std::string_view time = text.substr(std::min(kDayBytes + 1, text.size()));
  return time.substr(0, time.find_first_of("Z+")) <= "23:47:16.854775";
}

/// Whether a field of this type, which the user has chosen, takes a column's values as JSON.
bool takes_json(std::string_view field_type, const schemas::TableSchema& shape, const schemas::Column& column) {
  if (column.kind == ValueKind::kJson) {
    return !field_type.ends_with("text") && !field_type.ends_with("keyword") && field_type != "wildcard" &&
           field_type != "search_as_you_type";
  }
  // The text of pgvector's types is an array in JSON.
  const schemas::TypeName type = schemas::TypeName::of(shape, column);
  const std::string_view name = std::string_view(type.name).substr(type.name.rfind('.') + 1);
  return field_type.ends_with("_vector") && (name == "vector" || name == "halfvec");
}

}  // namespace

void append_document_id(std::string& out, const schemas::TableSchema& shape, schemas::Row row) {
  const size_t start = out.size();
  for (const size_t column : shape.key) {
    if (column != shape.key.front()) out += ':';
    const size_t at = out.size();
    append_key_part(out, shape.columns[column], row[column]);
    if (shape.key.size() > 1) escape_key_part(out, at);
  }
  const std::string_view id = std::string_view(out).substr(start);
  const bool looks_hashed = id.size() == kHashedIdBytes && id.starts_with('~');
  if (!id.empty() && id.size() <= kMaxIdBytes && !looks_hashed) return;
  const std::string digest = base::sha256(id);
  out.resize(start);
  out += '~';
  base::append_hex(out, digest);
}

DocumentCodec::DocumentCodec(const schemas::TableSchema& shape, const Json& user_fields) : key_(shape.key) {
  for (std::string& name : field_names(shape)) {
    const schemas::Column& column = shape.columns[fields_.size()];
    Field& field = fields_.emplace_back(Field{.name = std::move(name), .column = column});
    base::append_json_string(field.prefix, field.name);
    field.prefix += ':';
    field.array_delimiter = std::exchange(field.column.array_delimiter, 0);
    field.is_generated = !user_fields.has(field.name);
    if (!field.is_generated) {
      field.embeds_json = takes_json(user_fields[field.name].text(), shape, column);
      continue;
    }
    const std::string type = generated_field(shape, column)["type"].text();
    if (column.kind == ValueKind::kFloat || column.kind == ValueKind::kNumeric)
      field.limit = column.kind == ValueKind::kNumeric && type == "double" ? Limit::kDouble : Limit::kFinite;
    if (type.starts_with("date")) field.limit = type == "date" ? Limit::kDate : Limit::kDateNanos;
  }
}

const char* DocumentCodec::append_scalar(base::ByteWriter& out, const Field& field, std::string_view text) {
  switch (field.limit) {
    case Limit::kNone:
      break;
    case Limit::kFinite:
    case Limit::kDouble:
      if (!is_finite_number(text)) return "a numeric field holds only finite numbers";
      if (field.limit == Limit::kDouble && !survives_double(text)) return "a `double` field would round it";
      break;
    case Limit::kDate:
      if (!is_in_years_1_to_9999(text)) return "a `date` field holds only the years 1 to 9999";
      break;
    case Limit::kDateNanos:
      if (!fits_date_nanos(text)) return "a `date_nanos` field holds only the times from 1970 to April 2262";
      break;
  }
  if (field.embeds_json) {
    // In JSON a line can break only between tokens. In a bulk request it would end the document.
    std::ranges::replace_copy_if(
        text, out.take(text.size()).begin(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  } else if (field.column.kind == ValueKind::kNumeric && is_finite_number(text)) {
    out += text;
  } else {
    schemas::append_json_value(out, field.column, text, scratch_);
  }
  return nullptr;
}

const char* DocumentCodec::append_array(base::ByteWriter& out, const Field& field, std::string_view text) {
  if (!text.starts_with('{')) {
    if (field.is_generated) return "an array in JSON cannot say that its bounds do not start at 1";
    base::append_json_string(out, text);
    return nullptr;
  }
  const std::array ends = {field.array_delimiter, '}'};
  while (!text.empty()) {
    const char next = text.front();
    size_t size = 1;
    const char* fault = nullptr;
    if (next == '{' || next == '}' || next == field.array_delimiter) {
      out += next == '{' ? '[' : next == '}' ? ']' : ',';
    } else if (next == '"') {
      element_.clear();
      for (; size < text.size() && text[size] != '"'; ++size) {
        if (text[size] == '\\' && size + 1 < text.size()) ++size;
        element_ += text[size];
      }
      ++size;
      fault = append_scalar(out, field, element_);
    } else {
      size = text.find_first_of(ends.data(), 0, ends.size());
      if (text.substr(0, size) == "NULL") {
        out += "null";
      } else {
        fault = append_scalar(out, field, text.substr(0, size));
      }
    }
    if (fault != nullptr) return fault;
    text.remove_prefix(std::min(size, text.size()));
  }
  return nullptr;
}

std::optional<DocumentCodec::Misfit> DocumentCodec::append(std::string& out, schemas::Row row) {
  base::ByteWriter writer(out);
  writer += '{';
  bool is_first = true;
  for (size_t column = 0; column < fields_.size(); ++column) {
    if (row[column].is_null()) continue;
    const Field& field = fields_[column];
    const std::string_view text = row[column].text;
    if (!std::exchange(is_first, false)) writer += ',';
    writer += field.prefix;
    const char* fault =
        field.array_delimiter == 0 ? append_scalar(writer, field, text) : append_array(writer, field, text);
    if (fault == nullptr) continue;
    const char* rounding = field.limit == Limit::kDouble      ? ", or `double` to search by the rounded number"
                           : field.limit == Limit::kDateNanos ? ", or `date` to search by the millisecond"
                                                              : "";
    return Misfit{field.column.name,
                  base::fail("cannot index {}, since {}", base::abbreviate(text, kShownValueBytes), fault)
                      .fix("give field {} a type under `mapping`, such as `keyword`{}", field.name, rounding)
                      .error()};
  }
  writer += '}';
  return std::nullopt;
}

keyed::Entry DocumentCodec::entry(std::string id, std::string_view source) const {
  keyed::Entry entry{.name = std::move(id)};
  const base::Result<Json> document = Json::parse(source);
  if (!document) {
    // The server takes some JSON that we cannot read, such as half a surrogate pair. It is compared as a whole.
    entry.cells.assign(fields_.size(), std::string(source));
    return entry;
  }
  for (const Field& field : fields_)
    entry.cells.push_back(document->has(field.name) ? std::optional((*document)[field.name].dump()) : std::nullopt);
  for (const size_t column : key_) {
    const Field& field = fields_[column];
    std::optional<std::string> text = field.embeds_json && field.array_delimiter == 0
                                          ? entry.cells[column]
                                          : keyed::key_text(field.column, (*document)[field.name]);
    if (text) entry.key.push_back(*std::move(text));
  }
  if (entry.key.size() != key_.size()) entry.key.clear();
  return entry;
}

std::string DocumentCodec::column_in(std::string_view reason) const {
  const Field* earliest = nullptr;
  size_t earliest_at = std::string_view::npos;
  for (const Field& field : fields_) {
    for (const char* before : {"field [", "field=\"", "mapper [", "mapping for [", "within ["}) {
      const std::string mention = before + field.name;
      const size_t at = reason.find(mention);
      if (at >= earliest_at || reason.find_first_of("]\".", at + mention.size()) != at + mention.size()) continue;
      earliest = &field;
      earliest_at = at;
    }
  }
  return earliest == nullptr ? "" : earliest->column.name;
}

}  // namespace sinks::opensearch
