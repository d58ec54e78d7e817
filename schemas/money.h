#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace schemas {

/// PostgreSQL stores `money` as a count of the smallest coin, and only the setting lc_monetary says how many of those
/// make a unit. Our sessions read and write it in the C locale, which always has a hundred.
inline constexpr int32_t kMoneyDigitsInC = 2;

/// Appends the same counts as plain numbers with `digits` digits after the point, so that $10.00 becomes 1000 with
/// none. `text` is one value or an array of them, as the C locale or this function writes it.
void append_rescaled_money(std::string& out, std::string_view text, int32_t digits);

}  // namespace schemas
