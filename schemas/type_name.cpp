#include "schemas/type_name.h"

#include <algorithm>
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

}  // namespace schemas
