#include "app/http/origin_guard.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/net/url.h"
#include "base/text/text.h"

namespace app {
namespace {

constexpr size_t kMaxQuotedBytes = 100;
/// Monitors and proxies ask for these under any host name. A browser may do so only for the public ones, which reveal
/// nothing.
constexpr std::array<std::string_view, 2> kPublicPaths = {"/healthz", "/readyz"};
constexpr std::array<std::string_view, 2> kStatusPaths = {"/v1/health", "/v1/status"};

/// The host in HOST, HOST:PORT or [IPV6]:PORT. Any other text is given back whole, and so matches no host.
std::string host_of(std::string_view authority) {
  std::optional<base::Url> url = base::Url::parse(fmt::format("http://{}", authority));
  if (!url || authority.find_first_of("@/?#") != std::string_view::npos) return base::to_lower(authority);
  if (url->host.ends_with('.')) url->host.pop_back();
  return base::to_lower(url->host);
}

bool is_ip_address(const std::string& host) {
  in6_addr ignored{};
  return ::inet_pton(AF_INET, host.c_str(), &ignored) == 1 || ::inet_pton(AF_INET6, host.c_str(), &ignored) == 1;
}

/// In some browsers a script can blank User-Agent and Accept-Language, but never Connection or Accept-Encoding.
bool may_be_a_browser(const OriginGuard::Request& request) {
  const auto has = [&](const char* name) { return !request.header(name).empty(); };
  return request.header("User-Agent").starts_with("Mozilla/") || has("Accept-Language") || has("Origin") ||
         has("Sec-Fetch-Site") ||
         (base::to_lower(request.header("Connection")) == "keep-alive" && has("Accept-Encoding"));
}

}  // namespace

OriginGuard::OriginGuard(const std::string& listen_host, const std::vector<std::string>& names)
    : on_loopback_(base::is_loopback(listen_host)), listen_host_(base::to_lower(listen_host)) {
  for (const std::string& name : names) {
    if (std::string host = host_of(base::trim(name)); !host.empty()) names_.insert(std::move(host));
  }
}

bool OriginGuard::is_own_host(const std::string& host) const {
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
  if (request.header("Origin").empty()) return false;
  const std::optional<base::Url> origin = base::Url::parse(request.header("Origin"));
  const std::optional<base::Url> own = base::Url::parse("http://" + request.header("Host"));
  return !origin || !own || base::to_lower(origin->host) != base::to_lower(own->host) || origin->port != own->port;
}

std::optional<base::Error> OriginGuard::refusal(const Request& request) const {
  // On a network, scrapers and commands call a node by names that it cannot know.
  const std::string host = host_of(request.header("Host"));
  const bool may_be_rebound = may_be_a_browser(request) || (on_loopback_ && !host.empty());
  const bool is_probe =
      request.method == "GET" && (std::ranges::count(kPublicPaths, request.path) > 0 ||
                                  (std::ranges::count(kStatusPaths, request.path) > 0 && !may_be_a_browser(request)));
  if (may_be_rebound && !is_probe && !is_own_host(host)) {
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
