#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// The text of Avro's binary numbers.
namespace schemas::avro {

/// Exactly as PostgreSQL prints it, so that a value which went through Avro has the text that it had before.
std::string float_text(float value);
std::string float_text(double value);

/// The digits of a big-endian integer in two's complement, after a minus sign if it is negative.
std::string unscaled_text(std::string_view bytes);

}  // namespace schemas::avro
