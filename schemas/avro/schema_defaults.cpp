#include "schemas/avro/schema_defaults.h"

#include <algorithm>

#include "base/text/text.h"

namespace schemas::avro {
namespace {

/// A default of bytes is a string with one character from U+0000 to U+00FF for each byte.
std::optional<size_t> default_byte_count(const base::Json& value) {
  if (value.type() != base::Json::Type::kString) return std::nullopt;
  size_t count = 0;
  for (const unsigned char byte : value.text()) {
    if (byte > 0xC3) return std::nullopt;
    if ((byte & 0xC0) != 0x80) ++count;
  }
  return count;
}

}  // namespace

bool DefaultChecker::fits(const base::Json& value, const Type& type, int depth) {
  using Shape = base::Json::Type;
  steps_ += 1 + value.text().size() / 8 + type.symbols.size();
  // A record's default can lead back to itself, through a field that it leaves out.
  if (exhausted() || depth > 2 * kMaxSchemaDepth) return false;
  const Shape shape = value.type();
  const std::string& text = value.text();
  switch (type.kind) {
    case Kind::kNull:
      return shape == Shape::kNull;
    case Kind::kBoolean:
      return shape == Shape::kBool;
    case Kind::kInt:
      return shape == Shape::kNumber && base::parse_number<int32_t>(text);
    case Kind::kLong:
      return shape == Shape::kNumber && base::parse_number<int64_t>(text);
    case Kind::kFloat:
    case Kind::kDouble:
      // Java's library writes these three as strings, since JSON has no such numbers.
      return shape == Shape::kNumber || text == "NaN" || text == "Infinity" || text == "-Infinity";
    case Kind::kString:
      return shape == Shape::kString;
    case Kind::kBytes:
      return default_byte_count(value).has_value();
    case Kind::kFixed:
      return default_byte_count(value) == type.size;
    case Kind::kEnum:
      return shape == Shape::kString && std::ranges::find(type.symbols, text) != type.symbols.end();
    case Kind::kArray:
    case Kind::kMap:
      return shape == (type.kind == Kind::kArray ? Shape::kArray : Shape::kObject) &&
             std::ranges::all_of(value.items(), [&](const auto& item) { return fits(item, *type.element, depth + 1); });
    case Kind::kUnion:
      return std::ranges::any_of(type.branches, [&](const Type* branch) { return fits(value, *branch, depth + 1); });
    case Kind::kRecord:
      return shape == Shape::kObject && fits_record(value, type, depth);
  }
  return false;
}

bool DefaultChecker::fits_record(const base::Json& value, const Type& record, int depth) {
  return std::ranges::all_of(record.fields, [&](const Field& field) {
    steps_ += value.keys().size();
    if (value.has(field.name)) return fits(value[field.name], *field.type, depth + 1);
    return field.default_value && fits(*field.default_value, *field.type, depth + 1);
  });
}

}  // namespace schemas::avro
