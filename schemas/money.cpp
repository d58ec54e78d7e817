#include "schemas/money.h"

#include <algorithm>

namespace schemas {
namespace {

void append_amount(std::string& out, std::string_view value, size_t digits) {
  std::string count;
  std::ranges::copy_if(value, std::back_inserter(count), [](char letter) { return letter >= '0' && letter <= '9'; });
  count.erase(0, count.find_first_not_of('0'));
  if (count.size() <= digits) count.insert(0, digits + 1 - count.size(), '0');
  if (digits > 0) count.insert(count.size() - digits, 1, '.');
  if (value.contains('-')) out += '-';
  out += count;
}

}  // namespace

void append_rescaled_money(std::string& out, std::string_view text, int32_t digits) {
  const size_t first_brace = text.find('{');
  if (first_brace == std::string_view::npos) return append_amount(out, text, digits);
  out += text.substr(0, first_brace);
  for (text.remove_prefix(first_brace); !text.empty();) {
    // An element with a comma in it is quoted.
    const size_t size = text.starts_with('"') ? std::min(text.find('"', 1), text.size() - 1) + 1
                                              : std::clamp<size_t>(text.find_first_of("{},"), 1, text.size());
    const std::string_view part = text.substr(0, size);
    part.find_first_of("0123456789") == std::string_view::npos ? void(out += part) : append_amount(out, part, digits);
    text.remove_prefix(size);
  }
}

}  // namespace schemas
