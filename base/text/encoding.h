#pragma once

#include <string>
#include <string_view>

/// Base64 (the standard alphabet, padded) and hexadecimal. The decoders return false on malformed input.
namespace base {

void append_base64(std::string& out, std::string_view bytes);
[[nodiscard]] bool append_from_base64(std::string& out, std::string_view text);

void append_hex(std::string& out, std::string_view bytes);
[[nodiscard]] bool append_from_hex(std::string& out, std::string_view text);

/// The SHA-256 digest of `bytes`, as 32 bytes.
std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

/// `bytes` random bytes, in hexadecimal.
std::string random_hex(size_t bytes);

}  // namespace base
