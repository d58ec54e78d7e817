#pragma once

#include <string>
#include <string_view>

/// Values spelled as Java's libraries spell them. A key's bytes choose its partition, so equal JSON is not enough.
namespace schemas::debezium {

/// A JSON string with its quotes, as Jackson writes it.
void append_string(std::string& out, std::string_view text);

/// A float, given as PostgreSQL's text, as in 1.0 or 1.5E10. NaN and the infinities are strings.
void append_float(std::string& out, std::string_view text);

/// The bytes of a finite decimal times ten to the power of `scale`, as a BigInteger has them, in a base64 string.
void append_unscaled(std::string& out, std::string_view decimal, int32_t scale);

void append_quoted_base64(std::string& out, std::string_view bytes);

}  // namespace schemas::debezium
