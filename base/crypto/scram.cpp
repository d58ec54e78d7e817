#include "base/crypto/scram.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "base/assert.h"
#include "base/text/encoding.h"

namespace base {
namespace {

constexpr size_t kSaltBytes = 16;

const EVP_MD* algorithm_of(ScramHash hash) { return hash == ScramHash::kSha512 ? EVP_sha512() : EVP_sha256(); }

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

/// `fill` writes one digest, and says whether it could.
std::string digest_from(ScramHash hash, const auto& fill) {
  std::string digest(EVP_MD_get_size(algorithm_of(hash)), '\0');
  const bool filled = fill(reinterpret_cast<unsigned char*>(digest.data()), static_cast<int>(digest.size()));
  WT_ASSERT(filled);
  return digest;
}

std::string digest_of(ScramHash hash, std::string_view bytes) {
  return digest_from(hash, [&](unsigned char* out, int /*size*/) {
    return EVP_Digest(bytes.data(), bytes.size(), out, nullptr, algorithm_of(hash), nullptr) == 1;
  });
}

std::string hmac_of(ScramHash hash, const std::string& key, std::string_view bytes) {
  return digest_from(hash, [&](unsigned char* out, int /*size*/) {
    return HMAC(algorithm_of(hash), key.data(), static_cast<int>(key.size()), bytes_of(bytes), bytes.size(), out,
                nullptr) != nullptr;
  });
}

/// Both have the same length.
std::string exclusive_or(std::string bytes, std::string_view other) {
  for (size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<char>(bytes[at] ^ other[at]);
  return bytes;
}

}  // namespace

std::string_view mechanism_name(ScramHash hash) {
  return hash == ScramHash::kSha512 ? "SCRAM-SHA-512" : "SCRAM-SHA-256";
}

std::string salt_password(ScramHash hash, std::string_view password, std::string_view salt, int32_t iterations) {
  return digest_from(hash, [&](unsigned char* out, int size) {
    return PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), bytes_of(salt),
                             static_cast<int>(salt.size()), iterations, algorithm_of(hash), size, out) == 1;
  });
}

std::string scram_proof(ScramHash hash, std::string_view salted, std::string_view transcript) {
  const std::string client_key = hmac_of(hash, std::string(salted), "Client Key");
  return exclusive_or(hmac_of(hash, digest_of(hash, client_key), transcript), client_key);
}

bool secrets_match(std::string_view one, std::string_view other) {
  return one.size() == other.size() && CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

ScramCredential ScramCredential::of_password(ScramHash hash, std::string_view password) {
  const std::string salt = random_hex(kSaltBytes);
  return of_salted(hash, salt, kLeastIterations, salt_password(hash, password, salt, kLeastIterations));
}

ScramCredential ScramCredential::of_salted(ScramHash hash, std::string salt, int32_t iterations,
                                           std::string_view salted) {
  const std::string key(salted);
  return {hash, std::move(salt), iterations, digest_of(hash, hmac_of(hash, key, "Client Key")),
          hmac_of(hash, key, "Server Key")};
}

bool ScramCredential::accepts_password(std::string_view password) const {
  return secrets_match(of_salted(hash, salt, iterations, salt_password(hash, password, salt, iterations)).stored_key,
                       stored_key);
}

bool ScramCredential::accepts_proof(std::string_view transcript, std::string_view proof) const {
  const std::string signature = hmac_of(hash, stored_key, transcript);
  return proof.size() == signature.size() && secrets_match(digest_of(hash, exclusive_or(signature, proof)), stored_key);
}

std::string ScramCredential::sign(std::string_view transcript) const { return hmac_of(hash, server_key, transcript); }

}  // namespace base
