#pragma once

#include <fmt/core.h>

#include <compare>
#include <functional>

namespace base {

/// A number that does not mix with numbers of another meaning: `using Term = Id<struct TermTag, int64_t>;`
template <typename Tag, typename Number>
struct Id {
  Number value{};

  constexpr Id() = default;
  constexpr explicit Id(Number number) : value(number) {}

  constexpr auto operator<=>(const Id&) const = default;
  constexpr Id operator+(Number step) const { return Id(value + step); }
  constexpr Id operator-(Number step) const { return Id(value - step); }
  constexpr Number operator-(Id other) const { return value - other.value; }
  constexpr Id& operator++() {
    ++value;
    return *this;
  }
};

}  // namespace base

template <typename Tag, typename Number>
struct std::hash<base::Id<Tag, Number>> {
  size_t operator()(base::Id<Tag, Number> id) const noexcept { return std::hash<Number>()(id.value); }
};

template <typename Tag, typename Number>
struct fmt::formatter<base::Id<Tag, Number>> : fmt::formatter<Number> {
  auto format(base::Id<Tag, Number> id, fmt::format_context& context) const {
    return fmt::formatter<Number>::format(id.value, context);
  }
};
