#pragma once

#include "sinks/keyed/config.h"
#include "sinks/keyed/http_endpoint.h"
#include "sinks/opensearch/server_error.h"

namespace sinks::opensearch {

struct Server {
  std::string title;    ///< What errors call it.
  std::string url;      ///< Without a slash at its end. It may have a login.
  std::string api_key;  ///< Empty if there is none.
};

struct Reply {
  base::Json json;  ///< Each `_source` in it is unparsed.
  std::optional<ServerError> error;

  [[nodiscard]] bool failed_with(ServerError::Cause cause) const { return error && error->cause() == cause; }
};

/// Calls the server's REST API. For one thread.
class Client {
 public:
  static base::Result<Client> open(const Server& server, const keyed::TargetConfig::Access& access);

  [[nodiscard]] const std::string& title() const { return title_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

  /// A null `body` is left out.
  [[nodiscard]] base::HttpRequest request(std::string method, std::string path, const base::Json& body = {}) const;
  [[nodiscard]] base::HttpRequest bulk_request(std::string path, std::string lines) const;
  /// They fail only if a reply does not come.
  base::Result<std::vector<base::HttpReply>> send_all(std::vector<base::HttpRequest> requests, size_t at_once);
  base::Result<Reply> send(std::string method, std::string path, const base::Json& body = {});

  /// Fails too if the server refuses. `action` is for the error, as in "create index a".
  base::Result<base::Json> call(std::string_view action, std::string method, std::string path,
                                const base::Json& body = {});
  /// The same for a change to the cluster's state, which it must have acknowledged.
  base::Result<> change(std::string_view action, std::string method, std::string path, const base::Json& body = {});
  /// Makes all that was written to an index searchable.
  base::Result<> refresh(const std::string& index);

  static Reply parse(const base::HttpReply& reply);

 private:
  Client(const Server& server, std::stop_token stop, std::unique_ptr<keyed::HttpEndpoint> endpoint)
      : title_(server.title), api_key_(server.api_key), stop_(std::move(stop)), endpoint_(std::move(endpoint)) {}

  [[nodiscard]] base::HttpRequest make(std::string method, std::string path, const char* type, std::string body) const;

  std::string title_;
  std::string api_key_;
  std::stop_token stop_;
  std::unique_ptr<keyed::HttpEndpoint> endpoint_;
};

/// One action of an `_aliases` request, with `options` such as `is_hidden` set to true.
base::Json alias_action(const char* verb, const std::string& index, const std::string& alias,
                        std::initializer_list<const char*> options = {});

}  // namespace sinks::opensearch
