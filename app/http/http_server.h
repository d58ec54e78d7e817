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
    std::string cookie;  ///< The value of a Set-Cookie header, if it is to have one.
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
    std::string certified;      ///< The name in a certificate that has been verified.
    std::string cookies;        ///< The Cookie header.
    std::string host;           ///< The address that it came from.
    std::string forwarded_for;  ///< The X-Forwarded-For header, which anyone can set.
    bool is_encrypted = false;  ///< Whether the sender uses TLS, to this server or to a proxy before it.
  };

  /// Who a request is from.
  struct Caller {
    std::string user;  ///< A refused caller has one only if such a user exists.
    Permission permission = Permission::kNone;
    std::optional<Reply> refusal;
  };

  /// A Handler that anyone may call, and that checks the credentials itself.
  using LoginHandler = std::function<Reply(const Credentials&, const std::string& body)>;

  /// A request that may change something.
  struct Attempt {
    const std::string& path;
    const std::string& body;  ///< Empty if the caller is refused, since it is then never read.
    const Credentials& credentials;
    const Caller& caller;
  };
  using OnReply = std::function<void(const Reply&)>;

  /// A request to a Service.
  struct Request {
    const std::string& method;
    std::string_view path;     ///< What follows the service's prefix, still percent-encoded.
    base::Json query;          ///< An object of strings.
    std::string content_type;  ///< In lower case, and without parameters.
    std::function<std::string(std::string_view name)> header;
    const std::string& body;
    const Credentials& credentials;
    const Caller& caller;
  };

  /// Serves all methods and paths below a prefix, in a protocol of its own. It gets each request, also that of a
  /// refused caller or of one without any permission. So it must check the caller, and record what is changed.
  using Service = std::function<Reply(const Request&)>;

  /// Handlers by path.
  struct Routes {
    std::map<std::string, Handler> get;
    std::map<std::string, Handler> post;
    std::map<std::string, LoginHandler> login_get;
    std::map<std::string, LoginHandler> login_post;
    std::map<std::string, Service> services;  ///< By prefix, which is one segment such as /registry.
    /// The host names that the server goes by, besides localhost, its own address and this machine's name.
    std::vector<std::string> names;
    /// Authenticates a caller. Without it, everyone may do anything.
    std::function<Caller(const Credentials&)> identify;
    /// The permission that a path needs, where that is not the default: kRead for a GET, and kAdminister for a POST.
    std::map<std::string, Permission> needs;
    /// Whether a handler's argument asks for what only admins may see, whatever its path needs.
    std::function<bool(const std::string& path, const std::string& body)> is_for_admins;
    /// Called before each POST that needs kAdminister is served or refused. What it gives is then called with the
    /// reply.
    std::function<OnReply(const Attempt&)> record;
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
