#include "base/net/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <random>

#include "base/text/text.h"

namespace base {
namespace {

constexpr uint16_t kFirstReservablePort = 12000;
constexpr uint16_t kLastReservablePort = 32000;
constexpr int kReservationAttempts = 200;

bool can_listen_on(uint16_t port) {
  const int probe = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const bool bound = ::bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  ::close(probe);
  return bound;
}

/// Reserves the port among our processes, by binding an abstract socket name that the kernel frees when this one ends.
bool claim(uint16_t port) {
  const int holder = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt::format_to(name.sun_path + 1, "waltide-port-{}", port);
  if (::bind(holder, reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0) return true;
  ::close(holder);
  return false;
}

}  // namespace

Result<Address> Address::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = colon == std::string_view::npos ? std::nullopt : parse_number<uint16_t>(text.substr(colon + 1));
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!port || *port == 0 || host.empty()) {
    return bad_usage("'{}' is not an address", text).fix("write HOST:PORT, such as 127.0.0.1:9092");
  }
  return Address{std::string(host), *port};
}

std::string Address::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::optional<std::string> canonical_ip(const std::string& text) {
  constexpr size_t kMappedPrefixBytes = 12;
  in6_addr address{};
  if (::inet_pton(AF_INET, text.c_str(), &address) == 1) return text;
  if (::inet_pton(AF_INET6, text.substr(0, text.find('%')).c_str(), &address) != 1) return std::nullopt;
  char spelt[INET6_ADDRSTRLEN] = "";
  return IN6_IS_ADDR_V4MAPPED(&address)
             ? ::inet_ntop(AF_INET, address.s6_addr + kMappedPrefixBytes, spelt, sizeof spelt)
             : ::inet_ntop(AF_INET6, &address, spelt, sizeof spelt);
}

Result<Address> reserve_loopback_address() {
  std::random_device random;
  std::uniform_int_distribution<uint16_t> ports(kFirstReservablePort, kLastReservablePort);
  for (int attempt = 0; attempt < kReservationAttempts; ++attempt) {
    const uint16_t port = ports(random);
    if (claim(port) && can_listen_on(port)) return Address{"127.0.0.1", port};
  }
  return fail("found no free port on 127.0.0.1 between {} and {}", kFirstReservablePort, kLastReservablePort);
}

}  // namespace base
