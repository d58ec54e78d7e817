#pragma once

#include "schemas/formats/debezium/format.h"
#include "schemas/formats/debezium/types.h"

namespace schemas::debezium {

inline constexpr int32_t kMoneyScale = 2;

/// Appends a value that is given as PostgreSQL's text. What the format cannot hold is null, as it is in Debezium.
void append_value(std::string& out, const Type& type, const Format& format, std::string_view text);

/// The digits of a numeric or money value, with as many decimals as its type has.
std::string plain_decimal(const Type& type, std::string_view text);

/// Appends bytes in the format's binary mode.
void append_binary(std::string& out, const Format& format, std::string_view bytes);

}  // namespace schemas::debezium
