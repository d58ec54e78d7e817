#include "app/http/origin_guard.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/text/text.h"

namespace app {
namespace {

constexpr size_t kMaxQuotedBytes = 100;
/// Monitors and proxies ask these under any name. The first two tell nothing that is worth a page's while.
constexpr std::array<std::string_view, 2> kPublicPaths = {"/healthz", "/readyz"};
constexpr std::array<std::string_view, 2> kStatusPaths = {"/v1/health", "/v1/status"};

/// The host in HOST, HOST:PORT or [IPV6]:PORT.
std::string host_of(std::string_view authority) {
  const bool bracketed = authority.starts_with('[');
  if (bracketed) authority.remove_prefix(1);
  authority = authority.substr(0, authority.find(bracketed ? ']' : ':'));
  if (authority.ends_with('.')) authority.remove_suffix(1);
  return base::to_lower(authority);
}

bool is_ip_address(const std::string& host) {
  in6_addr ignored{};
  return ::inet_pton(AF_INET, host.c_str(), &ignored) == 1 || ::inet_pton(AF_INET6, host.c_str(), &ignored) == 1;
}

/// A script can blank the first two of these signs in some browsers, but not the last.
bool may_be_a_browser(const OriginGuard::Request& request) {
  const auto has = [&](const char* name) { return !request.header(name).empty(); };
  return request.header("User-Agent").starts_with("Mozilla/") || has("Accept-Language") || has("Origin") ||
         has("Sec-Fetch-Site") ||
         (base::to_lower(request.header("Connection")) == "keep-alive" && has("Accept-Encoding"));
}

}  // namespace

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_ip_address(host));
}

OriginGuard::OriginGuard(const std::string& listen_host, const std::vector<std::string>& names)
    : on_loopback_(is_loopback(listen_host)), listen_host_(base::to_lower(listen_host)) {
  for (const std::string& name : names) {
    if (std::string host = host_of(base::trim(name)); !host.empty()) names_.insert(std::move(host));
  }
}

bool OriginGuard::goes_by(const std::string& host) const {
  return is_ip_address(host) || host == "localhost" || host.ends_with(".localhost") || host == listen_host_ ||
         names_.contains(host);
}

bool OriginGuard::is_from_another_site(const Request& request) const {
  // Another port of this machine counts as the same site, so only the same origin will do. "none" is the address bar.
  if (const std::string site = request.header("Sec-Fetch-Site"); !site.empty()) {
    const bool follows_link =
        request.method == "GET" && request.path == "/" && request.header("Sec-Fetch-Dest") == "document";
    return site != "same-origin" && site != "none" && !follows_link;
  }
  // Over plain HTTP to another machine, browsers send only this.
  const std::string origin = base::to_lower(request.header("Origin"));
  if (origin.empty()) return false;
  const size_t scheme_end = origin.find("://");
  return scheme_end == std::string::npos || origin.substr(scheme_end + 3) != base::to_lower(request.header("Host"));
}

std::optional<base::Error> OriginGuard::refusal(const Request& request) const {
  // On a network, scrapers and commands call a node by names that it cannot know.
  const std::string host = host_of(request.header("Host"));
  const bool may_be_rebound = may_be_a_browser(request) || (on_loopback_ && !host.empty());
  const bool is_probe =
      request.method == "GET" && (std::ranges::count(kPublicPaths, request.path) > 0 ||
                                  (std::ranges::count(kStatusPaths, request.path) > 0 && !may_be_a_browser(request)));
  if (may_be_rebound && !is_probe && !goes_by(host)) {
    return base::fail("this node does not go by the name '{}'", base::abbreviate(host, kMaxQuotedBytes))
        .fix("use its IP address, or list the name in its --http-names")
        .error();
  }
  if (is_from_another_site(request)) {
    return base::fail("the request comes from a page of another site")
        .fix("open the console itself; a proxy before it must pass the Host header on")
        .error();
  }
  return std::nullopt;
}

}  // namespace app
