#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

/// Advice for a name that is not known.
namespace base {

/// The candidate that `word` is a slip of the keyboard away from, or that it is the last part of. Nothing if none is
/// that near.
std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> candidates);

/// "did you mean 'x'?" for a near miss, and otherwise the first few candidates. Empty if there are none.
std::string spelling_advice(std::string_view word, std::span<const std::string> candidates);

}  // namespace base
