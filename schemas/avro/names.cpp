#include "schemas/avro/names.h"

#include <algorithm>
#include <bit>

#include "base/text/text.h"

namespace schemas::avro {
namespace {

/// Java replaces each of these, so a character of four bytes counts twice.
std::u16string utf16_units(std::string_view text) {
  std::u16string units;
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text.front());
    const size_t size = std::clamp<size_t>(std::countl_one(lead), 1, std::min<size_t>(text.size(), 4));
    uint32_t point = size == 1 ? lead : lead & (0x7F >> size);
    for (const char rest : text.substr(1, size - 1)) point = point << 6 | (rest & 0x3F);
    if (point > 0xFFFF) units += static_cast<char16_t>(0xD800 | (point - 0x10000) >> 10);
    units += static_cast<char16_t>(point > 0xFFFF ? 0xDC00 | (point & 0x3FF) : point);
    text.remove_prefix(size);
  }
  return units;
}

}  // namespace

std::string to_name(std::string_view text, Naming naming) {
  std::string name;
  for (const uint32_t unit : utf16_units(text)) {
    const bool is_digit = unit >= '0' && unit <= '9';
    const bool is_letter = (unit >= 'a' && unit <= 'z') || (unit >= 'A' && unit <= 'Z');
    if (is_digit && name.empty() && naming != Naming::kEscapeAlsoOwn) name = "_";
    if (is_letter || (is_digit && !name.empty()) || (unit == '_' && naming != Naming::kEscapeAlsoOwn)) {
      name += static_cast<char>(unit);
    } else if (naming == Naming::kUnderscore) {
      name += '_';
    } else if (naming == Naming::kEscape) {
      name += fmt::format("_u{:04x}", unit);
    } else {
      // Debezium pads only the codes of one byte.
      name += fmt::format("_u{}{:x}", unit <= 0xFF ? "00" : "", unit);
    }
  }
  return name.empty() ? "_" : name;
}

std::string to_full_name(std::string_view text, Naming naming) {
  std::vector<std::string> parts;
  for (const std::string_view part : base::split(text, '.')) parts.push_back(to_name(part, naming));
  return base::join(parts, ".");
}

base::Result<> ColumnFields::add(const std::string& column, base::Json type) {
  const std::string name = to_name(column, naming_);
  for (const base::Json& other : fields_.items()) {
    if (other["name"].text() != name) continue;
    return base::fail("columns {} and {} would both be called {} in Avro",
                      other.has(kColumnProperty) ? other[kColumnProperty].text() : name, column, name)
        .fix("{}put one of them in exclude_columns",
             naming_ == Naming::kUnderscore ? "set `field.name.adjustment.mode: avro_unicode`, or " : "");
  }
  base::Json field = field_json(name, std::move(type));
  if (name != column) field.set(kColumnProperty, column);
  fields_.push(std::move(field));
  return {};
}

base::Json field_json(std::string_view name, base::Json type) {
  const bool is_union = type.type() == base::Json::Type::kArray;
  base::Json field = base::Json::object({{"name", name}});
  field.add("type", std::move(type));
  if (is_union) field.add("default", base::Json());
  return field;
}

const std::string& label_of(const Field& field) {
  const std::string& column = field.properties[kColumnProperty].text();
  return column.empty() ? field.name : column;
}

}  // namespace schemas::avro
