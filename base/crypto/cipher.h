#pragma once

#include <optional>
#include <string>
#include <string_view>

/// AES-256-GCM under the SHA-256 of a secret. The result is base64 of a random nonce, the cipher text and its tag.
namespace base {

std::string encrypt(std::string_view secret, std::string_view plain);

/// Nothing if the secret is wrong, or the text was altered.
std::optional<std::string> decrypt(std::string_view secret, std::string_view text);

}  // namespace base
