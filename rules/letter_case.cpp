#include "rules/letter_case.h"

#include <array>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>

namespace rules {
namespace {

/// Null if the system lacks it.
locale_t unicode_locale() {
  static const auto kLocale = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return kLocale;
}

/// Bytes that are not UTF-8 stay as they are.
std::string mapped(std::string_view text, wint_t (*map)(wint_t)) {
  const locale_t previous = ::uselocale(unicode_locale());
  std::string out;
  out.reserve(text.size());
  for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
    std::mbstate_t state{};
    wchar_t letter = 0;
    size = std::mbrtowc(&letter, text.data(), text.size(), &state);
    if (size == 0 || size > text.size()) {
      out += text.front();
      size = 1;
      continue;
    }
    std::array<char, MB_LEN_MAX> bytes{};
    out.append(bytes.data(), std::wcrtomb(bytes.data(), static_cast<wchar_t>(map(letter)), &state));
  }
  ::uselocale(previous);
  return out;
}

}  // namespace

base::Result<> check_letter_case() {
  if (unicode_locale() != nullptr) return {};
  return base::bad_usage("lower(), upper() and ILIKE need the locale C.UTF-8, which this system lacks")
      .fix("install it; on Debian it is in the package libc-bin");
}

std::string lower_case(std::string_view text) { return mapped(text, ::towlower); }

std::string upper_case(std::string_view text) { return mapped(text, ::towupper); }

}  // namespace rules
