#include "stream/native/scram_login.h"

#include <fmt/format.h>

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace stream::native {
namespace {

constexpr size_t kNonceBytes = 18;
/// No channel binding and no second identity, and the same in base64.
constexpr std::string_view kHeader = "n,,";
constexpr std::string_view kEncodedHeader = "biws";

}  // namespace

ScramLogin::ScramLogin(std::string_view user, std::string password)
    : password_(std::move(password)),
      nonce_(base::random_hex(kNonceBytes)),
      introduction_(fmt::format("n={},r={}", user, nonce_)) {}

std::string ScramLogin::first_message() const { return fmt::format("{}{}", kHeader, introduction_); }

std::optional<std::string> ScramLogin::final_message(std::string_view challenge) {
  using base::ScramCredential;
  const std::vector<std::string_view> parts = base::split(challenge, ',');
  std::string salt;
  if (parts.size() < 3 || !parts[0].starts_with("r=" + nonce_) || !parts[1].starts_with("s=") ||
      !parts[2].starts_with("i=") || !base::append_from_base64(salt, parts[1].substr(2))) {
    return std::nullopt;
  }
  const int32_t iterations = base::parse_number<int32_t>(parts[2].substr(2)).value_or(0);
  if (iterations < ScramCredential::kLeastIterations || iterations > ScramCredential::kMostIterations)
    return std::nullopt;

  const std::string salted = base::salt_password(kHash, password_, salt, iterations);
  std::string message = fmt::format("c={},{}", kEncodedHeader, parts[0]);
  const std::string transcript = fmt::format("{},{},{}", introduction_, challenge, message);
  expected_verifier_ = "v=";
  base::append_base64(expected_verifier_, ScramCredential::of_salted(kHash, salt, iterations, salted).sign(transcript));
  message += ",p=";
  base::append_base64(message, base::scram_proof(kHash, salted, transcript));
  return message;
}

bool ScramLogin::accepts(std::string_view verifier) const {
  return !expected_verifier_.empty() && base::secrets_match(verifier, expected_verifier_);
}

}  // namespace stream::native
