#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

/// The salted passwords of SCRAM (RFC 5802). As in Kafka, a password's bytes are taken as they are.
namespace base {

/// With Kafka's numbers.
enum class ScramHash : int8_t { kUnknown, kSha256, kSha512 };

inline constexpr std::array kScramHashes = {ScramHash::kSha256, ScramHash::kSha512};

/// As in SCRAM-SHA-256.
std::string_view mechanism_name(ScramHash hash);

/// Enough to check a password or a proof of one, and not enough to make a proof.
struct ScramCredential {
  static constexpr int32_t kLeastIterations = 4096;
  static constexpr int32_t kMostIterations = 16384;

  /// With a new salt.
  static ScramCredential of_password(ScramHash hash, std::string_view password);
  static ScramCredential of_salted(ScramHash hash, std::string salt, int32_t iterations, std::string_view salted);

  [[nodiscard]] bool accepts_password(std::string_view password) const;
  /// `transcript` is the RFC's AuthMessage.
  [[nodiscard]] bool accepts_proof(std::string_view transcript, std::string_view proof) const;
  [[nodiscard]] std::string sign(std::string_view transcript) const;

  ScramHash hash = ScramHash::kUnknown;
  std::string salt;
  int32_t iterations = kLeastIterations;
  std::string stored_key;
  std::string server_key;

  void fields(auto& io) { io(hash, salt, iterations, stored_key, server_key); }
};

/// The client's proof that it knows the password which gave `salted`.
std::string scram_proof(ScramHash hash, std::string_view salted, std::string_view transcript);

std::string salt_password(ScramHash hash, std::string_view password, std::string_view salt, int32_t iterations);

/// Compares in constant time.
bool secrets_match(std::string_view one, std::string_view other);

}  // namespace base
