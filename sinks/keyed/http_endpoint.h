#pragma once

#include <stop_token>

#include "base/net/http_client.h"

namespace sinks::keyed {

/// A target's HTTP server, over connections that are kept alive. Its errors repeat no part of the URL. For one thread.
class HttpEndpoint {
 public:
  /// `title` is what errors call the server. `base_url` goes before each request's `url`, and may have a login.
  static base::Result<std::unique_ptr<HttpEndpoint>> open(std::string title, std::string base_url,
                                                          const base::TlsFiles& tls, std::stop_token stop);

  /// Gives the whole reply, whatever its status. It fails only if none came.
  base::Result<base::HttpReply> call(base::HttpRequest request);
  /// The same for several, of which `at_once` run together. The replies are in the order of the requests.
  base::Result<std::vector<base::HttpReply>> call_all(std::vector<base::HttpRequest> requests, size_t at_once);

 private:
  HttpEndpoint(std::string title, std::string base_url, std::unique_ptr<base::HttpClient> client, std::stop_token stop)
      : title_(std::move(title)), base_url_(std::move(base_url)), client_(std::move(client)), stop_(std::move(stop)) {}

  base::Result<> run(std::vector<base::HttpRequest>& requests, size_t at_once, std::vector<base::HttpReply>& replies);
  [[nodiscard]] base::Failure no_reply(const base::HttpReply& reply) const;

  const std::string title_;
  const std::string base_url_;
  const std::unique_ptr<base::HttpClient> client_;
  const std::stop_token stop_;
};

}  // namespace sinks::keyed
