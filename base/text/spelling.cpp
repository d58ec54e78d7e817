#include "base/text/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <vector>

#include "base/text/text.h"

namespace base {
namespace {

constexpr size_t kMostSlips = 3;
constexpr size_t kMostListed = 12;

/// How many letters must be added, removed, replaced or swapped with their neighbour.
size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> second_last(right.size() + 1);
  std::vector<size_t> last(right.size() + 1);
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= left.size(); ++i) {
    second_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= right.size(); ++j) {
      row[j] = std::min({last[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1), last[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
        row[j] = std::min(row[j], second_last[j - 2] + 1);
    }
  }
  return row.back();
}

/// Nothing if they are too many for a typing mistake. A schema or table that both names start with allows for no more.
std::optional<size_t> slips_between(std::string_view word, std::string_view candidate) {
  for (size_t dot = word.find('.'); dot != std::string_view::npos && candidate.starts_with(word.substr(0, dot + 1));
       dot = word.find('.')) {
    word.remove_prefix(dot + 1);
    candidate.remove_prefix(dot + 1);
  }
  if (candidate.ends_with(fmt::format(".{}", word))) return 1;
  const size_t allowed = std::clamp<size_t>(word.size() / 3, 1, kMostSlips);
  if (word.size() > candidate.size() + allowed) return std::nullopt;
  const size_t slips = edit_distance(word, candidate);
  const bool has_letters_in_common = slips < std::max(word.size(), candidate.size());
  return slips <= allowed && has_letters_in_common ? std::optional(slips) : std::nullopt;
}

}  // namespace

std::optional<std::string> near_miss(std::string_view word, std::span<const std::string> candidates) {
  const std::string lower = to_lower(word);
  std::optional<std::string> nearest;
  size_t fewest = kMostSlips + 1;
  for (const std::string& candidate : candidates) {
    const size_t slips = slips_between(lower, to_lower(candidate)).value_or(fewest);
    if (slips < fewest) nearest = candidate;
    fewest = std::min(fewest, slips);
  }
  return nearest;
}

std::string spelling_advice(std::string_view word, std::span<const std::string> candidates) {
  if (candidates.empty()) return {};
  if (const auto meant = near_miss(word, candidates)) return fmt::format("did you mean '{}'?", *meant);
  // Names that start with an underscore are internal, and would crowd out the others.
  std::vector<std::string> alike;
  std::ranges::copy_if(candidates, std::back_inserter(alike),
                       [&](const std::string& name) { return name.starts_with('_') == word.starts_with('_'); });
  if (alike.empty()) alike.assign(candidates.begin(), candidates.end());
  alike.resize(std::min(alike.size(), kMostListed));
  const size_t listed = alike.size();
  return fmt::format("use {}{}{}", listed > 1 ? "one of " : "", join(alike, ", "),
                     listed < candidates.size() ? fmt::format(" and {} more", candidates.size() - listed) : "");
}

}  // namespace base
