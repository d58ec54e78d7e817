#include "app/pipeline/given_offset.h"

#include <string>

#include "base/text/text.h"

namespace app {
namespace {

/// Commas must part thousands, so that neither 1,5 nor a list passes for one number.
std::optional<int64_t> parse_grouped_number(std::string_view text) {
  std::string digits;
  const bool grouped = text.contains(',');
  for (const std::string_view group : base::split(text, ',')) {
    const bool fits = digits.empty() ? !group.empty() && (!grouped || group.size() <= 3) : group.size() == 3;
    if (!fits || group.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
    digits += group;
  }
  return base::parse_number<int64_t>(digits);
}

}  // namespace

base::Result<GivenOffset> parse_offset(std::string_view text, std::optional<int32_t> partition) {
  text = base::trim(text);
  const size_t colon = text.find(':');
  const bool has_partition = colon != std::string_view::npos;
  const std::optional<int32_t> named = has_partition ? base::parse_number<int32_t>(text.substr(0, colon)) : partition;
  const std::string_view digits = has_partition ? text.substr(colon + 1) : text;
  const std::optional<int64_t> offset = parse_grouped_number(digits);
  // 9:05 is a time of day, and no offset is printed so.
  const bool padded = digits.size() > 1 && digits.starts_with('0');
  if (!offset || (has_partition && (!named || *named < 0 || padded))) {
    constexpr size_t kLongestShown = 60;
    return base::bad_usage("'{}' is not an offset", base::abbreviate(text, kLongestShown))
        .fix("write a whole number such as 1000 or 1,000, or a partition and an offset such as 0:1000");
  }
  if (partition && named != partition) {
    return base::bad_usage("offset {} is not in partition {}", text, *partition).fix("name only one partition");
  }
  return GivenOffset{named, *offset};
}

}  // namespace app
