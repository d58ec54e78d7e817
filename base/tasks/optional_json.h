#pragma once

#include <optional>
#include <string>

#include "base/text/json.h"
#include "base/text/text.h"

/// In the JSON of a status, a figure that is not known is null or absent. It must never be taken for zero.
namespace base {

template <typename T>
Json json_or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

template <typename T>
std::optional<T> optional_number(const Json& json) {
  return json.type() == Json::Type::kNumber ? parse_number<T>(json.text()) : std::nullopt;
}

inline std::optional<std::string> optional_text(const Json& json) {
  return json.type() == Json::Type::kString ? std::optional(json.text()) : std::nullopt;
}

}  // namespace base
