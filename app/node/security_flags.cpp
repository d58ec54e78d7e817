#include "app/node/security_flags.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "app/node/credentials.h"
#include "base/logging/log.h"
#include "base/net/tls.h"
#include "base/net/url.h"
#include "broker/security/credential_provider.h"

namespace app {
namespace {

using base::bad_usage;
using base::Result;

constexpr size_t kLeastSecretBytes = 16;

Result<std::shared_ptr<base::Tls>> tls_of(const HostOptions& options) {
  constexpr std::array<std::string_view, 3> kChoices = {"none", "optional", "required"};
  const auto* choice = std::ranges::find(kChoices, options.tls_client_auth);
  if (choice == kChoices.end()) {
    return bad_usage("--tls-client-auth: '{}' is no choice", options.tls_client_auth)
        .fix("give none, optional or required");
  }
  const bool checks_clients = choice != kChoices.begin();
  if (options.tls_cert.empty() && options.tls_key.empty() && !checks_clients) return nullptr;
  if (options.tls_cert.empty() || options.tls_key.empty()) {
    return bad_usage("TLS needs a certificate and its key").fix("give both --tls-cert and --tls-key");
  }
  if (checks_clients && options.tls_ca.empty()) {
    return bad_usage("--tls-client-auth does not say who may sign a client's certificate").fix("add --tls-ca");
  }
  return base::Tls::load({options.tls_cert, options.tls_key, options.tls_ca,
                          static_cast<base::TlsSettings::ClientCertificates>(choice - kChoices.begin())});
}

Result<std::shared_ptr<const broker::CredentialProvider>> credential_provider_of(const std::string& file) {
  if (file.empty()) return nullptr;
  WT_ASSIGN(std::string secret, read_secret("--secret-file", file));
  if (secret.size() < kLeastSecretBytes || secret.contains('\0')) {
    return bad_usage("--secret-file: {} does not hold text of {} characters or more", file, kLeastSecretBytes)
        .fix("make one with: openssl rand -hex 32");
  }
  std::error_code ignored;
  if ((std::filesystem::status(file, ignored).permissions() & std::filesystem::perms::others_read) !=
      std::filesystem::perms::none) {
    base::log_warn("every user of this machine can read the cluster's secret. Fix: chmod o-r {}", file);
  }
  return std::make_shared<const broker::CredentialProvider>(std::move(secret));
}

}  // namespace

Result<broker::Security> security_of(const HostOptions& options) {
  broker::Security security;
  WT_ASSIGN(security.tls, tls_of(options));
  WT_ASSIGN(security.credential_provider, credential_provider_of(options.secret_file));
  return security;
}

Result<> check_exposure(const HostOptions& options, std::string_view flag, const base::Address& address) {
  if (options.insecure || base::is_loopback(address.host)) return {};
  if (options.secret_file.empty()) {
    return bad_usage("{} {} would let in anyone who can reach it", flag, address.text())
        .fix("turn authentication on with --secret-file, or pass --insecure");
  }
  if (flag == "--http" && options.tls_cert.empty()) {
    return bad_usage("{} {} would have passwords cross the network as they are", flag, address.text())
        .fix("add --tls-cert and --tls-key, or pass --insecure");
  }
  return {};
}

}  // namespace app
