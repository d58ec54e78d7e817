#include "controller/ids.h"

#include <string_view>

namespace controller {

std::string Uuid::text() const {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string digits;
  for (Uuid rest = *this; digits.size() < 22; rest = {rest.high << 6 | rest.low >> 58, rest.low << 6}) {
    digits += kDigits[rest.high >> 58];
  }
  return digits;
}

}  // namespace controller
