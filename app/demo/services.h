#pragma once

#include <mutex>

#include "app/http/http_server.h"

namespace app {

/// Local stand-ins for the payment, shipping and notification services and for Slack. They print what they are sent.
class Services {
 public:
  static base::Result<std::unique_ptr<Services>> start();

  /// Where the sink of that name should send.
  [[nodiscard]] std::string url(std::string_view sink) const {
    return fmt::format("http://{}/{}", address_.text(), sink);
  }
  /// How many messages have come from each sink, as in Shop::expected().
  [[nodiscard]] std::map<std::string, size_t> received() const;

 private:
  Services() = default;
  HttpServer::Reply receive(const std::string& sink, const std::string& body);

  base::Address address_;
  mutable std::mutex mutex_;
  std::map<std::string, size_t> received_;
  std::unique_ptr<HttpServer> server_;
};

}  // namespace app
