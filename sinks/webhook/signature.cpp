#include "sinks/webhook/signature.h"

#include "base/text/encoding.h"

namespace sinks::webhook {
namespace {

constexpr std::string_view kSecretPrefix = "whsec_";
constexpr size_t kMinKeyBytes = 24;
constexpr size_t kMaxKeyBytes = 64;

}  // namespace

base::Result<Signer> Signer::make(std::span<const std::string> secrets) {
  Signer signer;
  for (const std::string_view secret : secrets) {
    std::string key;
    if (!secret.starts_with(kSecretPrefix) || !base::append_from_base64(key, secret.substr(kSecretPrefix.size())) ||
        key.size() < kMinKeyBytes || key.size() > kMaxKeyBytes) {
      return base::bad_usage("a secret must be {} and then the base64 of {} to {} bytes", kSecretPrefix, kMinKeyBytes,
                             kMaxKeyBytes)
          .fix("make one with: echo whsec_$(openssl rand -base64 32)");
    }
    signer.keys_.push_back(std::move(key));
  }
  return signer;
}

std::string Signer::sign(std::string_view id, int64_t unix_seconds, std::string_view body) const {
  std::string header;
  for (const std::string& key : keys_) {
    header += header.empty() ? "v1," : " v1,";
    base::append_base64(header, base::hmac_sha256(key, fmt::format("{}.{}.{}", id, unix_seconds, body)));
  }
  return header;
}

}  // namespace sinks::webhook
