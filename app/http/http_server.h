#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/net/address.h"
#include "base/net/tls.h"
#include "base/text/json.h"

namespace app {

/// A small HTTP server. It has one thread while idle, and one more for each handler that is running. It serves no page
/// of another site, and lists its routes at /v1. Destroying it waits for the replies to requests that have arrived.
class HttpServer {
 public:
  struct Reply {
    int status = 200;
    std::string body;
    std::string type = "text/plain; charset=utf-8";
  };

  /// Gets the body of a POST, or the query of a GET as a JSON object of strings. It may be called on several threads at
  /// once.
  using Handler = std::function<Reply(const std::string& body)>;

  /// What a caller may do, in rising order.
  enum class Permission { kNone, kRead, kAdminister };

  /// The credentials that a request comes with. Each part may be empty.
  struct Credentials {
    std::string user;
    std::string password;
    std::string certified;  ///< The name in a certificate that has been verified.
    std::string host;       ///< The address that it came from.
  };

  /// Handlers by path.
  struct Routes {
    std::map<std::string, Handler> get;
    std::map<std::string, Handler> post;
    /// The host names that the server goes by, besides localhost, its own address and this machine's name.
    std::vector<std::string> names;
    /// Authenticates a caller, and gives nothing for one who is not known. Without it, everyone may do anything.
    std::function<std::optional<Permission>(const Credentials&)> identify;
    /// Whether to refuse a login unchecked, because too many like it have failed. Must be set if `identify` is.
    std::function<bool(const Credentials&)> is_throttled;
    /// The permission that a path needs, where that is not the default: kRead for a GET, and kAdminister for a POST.
    std::map<std::string, Permission> needs;
  };

  static base::Result<std::unique_ptr<HttpServer>> start(const base::Address& address, const Routes& routes,
                                                         std::shared_ptr<base::Tls> tls = nullptr);
  virtual ~HttpServer() = default;
};

/// `answer` as JSON, or its error with a status that fits the kind.
HttpServer::Reply json_reply(const base::Result<base::Json>& answer);

/// A handler that takes a JSON object and answers as json_reply() does. Commands call it with http_act().
HttpServer::Handler action(std::function<base::Result<base::Json>(const base::Json& request)> act);

}  // namespace app
