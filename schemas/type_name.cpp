#include "schemas/type_name.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/text/text.h"

namespace schemas {
namespace {

std::vector<int64_t> parse_modifiers(std::string_view list) {
  std::vector<int64_t> modifiers;
  for (const std::string_view part : base::split(list, ',')) {
    const std::optional<int64_t> number = base::parse_number<int64_t>(part);
    if (!number) return {};
    modifiers.push_back(*number);
  }
  return modifiers;
}

}  // namespace

TypeName TypeName::parse(std::string_view spelling) {
  TypeName type;
  const size_t close = spelling.rfind(')');
  bool quoted = false;
  for (size_t at = 0; at < spelling.size(); ++at) {
    if (spelling[at] == '"') {
      // Inside quotes, two quotes stand for one.
      if (!quoted && at > 0 && spelling[at - 1] == '"') type.name += '"';
      quoted = !quoted;
    } else if (!quoted && spelling[at] == '(' && close != std::string_view::npos && close > at) {
      type.modifiers = parse_modifiers(spelling.substr(at + 1, close - at - 1));
      at = close;
    } else {
      type.name += spelling[at];
    }
  }
  return type;
}

TypeName TypeName::resolve(std::string_view spelling, std::span<const UserType> types) {
  TypeName type = parse(spelling);
  // A domain may be over another. The bound keeps a damaged schema from looping.
  for (size_t depth = 0; depth < types.size(); ++depth) {
    const UserType* user = find_user_type(types, type.name);
    if (user == nullptr || user->kind != UserType::Kind::kDomain || user->parts.empty()) break;
    type = parse(user->parts.front());
  }
  return type;
}

std::string_view TypeName::element_name() const {
  return std::string_view(name).substr(0, name.size() - (is_array() ? 2 : 0));
}

const UserType* find_user_type(std::span<const UserType> types, std::string_view name) {
  const auto found =
      std::ranges::find_if(types, [&](const UserType& type) { return type.schema + "." + type.name == name; });
  return found == types.end() ? nullptr : &*found;
}

bool can_hold(std::string_view wide, std::string_view narrow) {
  if (wide == narrow) return true;
  const TypeName to = TypeName::parse(wide);
  const TypeName from = TypeName::parse(narrow);
  if (from.name == "character varying" || from.name == "text") {
    if (to.name != "character varying" && to.name != "text") return false;
    return to.modifiers.empty() || (!from.modifiers.empty() && to.modifiers[0] >= from.modifiers[0]);
  }
  if (from.name == "numeric" && to.name == "numeric") {
    return to.modifiers.empty() || (to.modifiers.size() == 2 && from.modifiers.size() == 2 &&
                                    to.modifiers[1] == from.modifiers[1] && to.modifiers[0] >= from.modifiers[0]);
  }
  const bool has_seconds = from.name.starts_with("time") && from.name.ends_with(" zone");
  if (from.name == to.name && (has_seconds || from.name == "bit varying"))
    return to.modifiers.empty() || (!from.modifiers.empty() && to.modifiers[0] >= from.modifiers[0]);
  constexpr std::array<std::string_view, 4> kWidening = {"smallint", "integer", "bigint", "numeric"};
  const auto* place = std::ranges::find(kWidening, wide);
  return place != kWidening.end() && std::ranges::find(kWidening, narrow) < place;
}

bool is_value_of(std::string_view narrow, std::string_view text) {
  const TypeName type = TypeName::parse(narrow);
  if (type.name == "smallint") return base::parse_number<int16_t>(text).has_value();
  if (type.name == "integer") return base::parse_number<int32_t>(text).has_value();
  if (type.name == "bigint") return base::parse_number<int64_t>(text).has_value();
  if (type.modifiers.empty()) return true;
  if (type.name.ends_with(" varying"))
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }) <= type.modifiers[0];
  const auto digits_in = [](std::string_view part) {
    return std::ssize(part.substr(0, part.find_first_not_of("0123456789")));
  };
  const size_t point = text.find('.');
  const int64_t decimals = point == std::string_view::npos ? 0 : digits_in(text.substr(point + 1));
  if (type.name != "numeric") return decimals <= type.modifiers[0];
  const int64_t whole_digits = digits_in(text.substr(std::min(text.find_first_not_of("-0"), text.size())));
  return !text.ends_with("Infinity") && decimals == type.modifiers.back() &&
         whole_digits + decimals <= type.modifiers[0];
}

}  // namespace schemas
