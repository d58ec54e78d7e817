#include "rules/node.h"

#include <algorithm>

#include "base/text/text.h"

namespace rules {

base::Failure error_at(std::string_view source, size_t at, std::string_view what) {
  constexpr size_t kExcerptBytes = 40;
  if (at >= source.size()) return base::bad_usage("{}, at the end", what);
  const auto characters = std::ranges::count_if(source.substr(0, at), [](char byte) { return (byte & 0xC0) != 0x80; });
  const std::string_view line = source.substr(at, source.find('\n', at) - at);
  return base::bad_usage("{}, at character {} (`{}`)", what, characters + 1, base::abbreviate(line, kExcerptBytes));
}

}  // namespace rules
