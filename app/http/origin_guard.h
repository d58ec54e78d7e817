#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/result.h"

namespace app {

/// Keeps the pages of other sites away from the HTTP API, which an operator's browser can reach on their behalf.
///
/// It refuses cross-site request forgery, by the headers in which a browser says where a request came from. It also
/// refuses DNS rebinding, in which a site points its own name at this address, and only the Host header shows that.
class OriginGuard {
 public:
  struct Request {
    std::string_view method;
    std::string_view path;
    /// A header's value, or an empty string if the request has none.
    std::function<std::string(const char* name)> header;
  };

  /// `listen_host` is what the server is bound to. `names` are the further host names that it goes by.
  OriginGuard(const std::string& listen_host, const std::vector<std::string>& names);

  /// Why the request must not be served, if it must not.
  [[nodiscard]] std::optional<base::Error> refusal(const Request& request) const;

 private:
  [[nodiscard]] bool is_own_host(const std::string& host) const;
  [[nodiscard]] bool is_from_another_site(const Request& request) const;

  bool on_loopback_;
  std::string listen_host_;
  std::set<std::string> names_;
};

}  // namespace app
