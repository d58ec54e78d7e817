#pragma once

#include <span>
#include <string>
#include <string_view>

/// ClickHouse's decimals: a number times a power of ten, as a little-endian signed integer of up to 32 bytes.
namespace sinks::clickhouse {

/// Fills `out`, which must be wide enough for `precision` digits. False if `text` is no plain number, or would have to
/// be rounded or cut. It passes over the $ and the commas of `money`.
[[nodiscard]] bool encode_decimal(std::string_view text, int precision, int scale, std::span<char> out);

/// With `scale` digits after the point.
std::string decimal_text(std::string_view bytes, int scale);

}  // namespace sinks::clickhouse
