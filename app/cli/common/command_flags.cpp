#include "app/cli/common/command_flags.h"

#include <filesystem>

#include "app/node/host.h"
#include "base/net/address.h"

namespace app {
namespace {

/// Empty if the value is, or if it is the `usual` one.
std::string flag_text(std::string_view name, std::string_view value, std::string_view usual = {}) {
  return value.empty() || value == usual ? "" : fmt::format(" {} {}", name, base::shell_word(value));
}

std::string server_flag(const std::string& server) {
  const std::string usual = HostOptions().http;
  return server == "http://" + usual ? "" : flag_text("--server", server, usual);
}

/// A command may be pasted in any folder.
std::string absolute_path(const std::string& path) {
  std::error_code ignored;
  return path.empty() ? "" : std::filesystem::absolute(path, ignored).lexically_normal().string();
}

/// Where a client on this machine or another finds what listens at `address`.
std::string dialable(const std::string& address) {
  base::Result<base::Address> parsed = base::Address::parse(address);
  if (!parsed) return address;
  if (parsed->host == "0.0.0.0" || parsed->host == "::") parsed->host = host_name();
  return parsed->text();
}

}  // namespace

base::CommandFlags flags_to_reach(const HostOptions& host, bool is_serving) {
  const bool has_tls = !host.tls_cert.empty();
  const std::string trust = has_tls ? flag_text("--tls-ca", absolute_path(host.tls_ca)) : "";
  base::CommandFlags flags{.for_server = server_flag((has_tls ? "https://" : "") + dialable(host.http)) + trust};
  if (!host.brokers.empty()) {
    flags.for_brokers = flags.for_log = flag_text("--brokers", host.brokers);
    return flags;
  }
  const std::string broker = dialable(host.advertise.empty() ? host.listen : host.advertise);
  if (!is_serving) flags.for_log = flag_text("--data-dir", absolute_path(host.data_dir));
  if (!host.roles.contains("broker")) return flags;
  flags.for_brokers = flag_text("--brokers", broker, HostOptions().listen) + trust;
  if (is_serving) flags.for_log = flag_text("--brokers", broker) + trust;
  return flags;
}

base::CommandFlags flags_to_repeat(const std::string& server, const std::string& brokers, const Login& login,
                                   const std::string& password_file) {
  const std::string credentials = flag_text("--user", login.user, Login().user) +
                                  flag_text("--password-file", password_file) + flag_text("--tls-ca", login.ca) +
                                  flag_text("--tls-cert", login.cert) + flag_text("--tls-key", login.key);
  return {.for_server = server_flag(server) + credentials,
          .for_brokers = flag_text("--brokers", brokers, HostOptions().listen) + credentials,
          .for_log = flag_text("--brokers", brokers) + credentials};
}

}  // namespace app
