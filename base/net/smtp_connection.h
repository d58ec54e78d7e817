#pragma once

#include <curl/curl.h>

#include <mutex>
#include <stop_token>
#include <string_view>
#include <vector>

#include "base/net/http_client.h"
#include "base/net/smtp_transcript.h"

namespace base {

/// Sends one message at a time through libcurl, and keeps the connection for the next. It uses no proxy. For one
/// thread at a time.
class SmtpConnection {
 public:
  /// `timeout` covers a whole exchange, from connecting to the last reply.
  SmtpConnection(Millis timeout, TlsFiles tls) : timeout_(timeout), tls_(std::move(tls)) {}
  ~SmtpConnection() { disconnect(); }
  SmtpConnection(const SmtpConnection&) = delete;
  SmtpConnection& operator=(const SmtpConnection&) = delete;

  /// Blocks until the exchange is over, or `stop` is requested. `request` must have its `mail`, and so does the reply.
  /// A recipient that is refused does not keep the message from the others.
  HttpReply send(const HttpRequest& request, const std::stop_token& stop);

 private:
  friend struct SmtpCallbacks;
  void configure_connection(const HttpRequest& request);
  void configure_message(const HttpRequest& request, curl_slist* recipients);
  void disconnect();
  HttpReply exchange(const HttpRequest& request);
  [[nodiscard]] HttpReply reply_of(CURLcode code) const;
  /// Whether that reply shows only that the server had given up the connection that was kept.
  [[nodiscard]] bool was_stale(const HttpReply& reply) const;
  /// `how` is as for shutdown(2). For any thread.
  void shut_down(int how);

  CURL* easy_ = nullptr;  ///< It holds the connection. Null if there is none.
  Millis timeout_;
  TlsFiles tls_;
  std::stop_token stop_;  ///< This and the next three are those of the running exchange.
  std::string_view unsent_;
  SmtpTranscript transcript_;
  bool is_reused_ = false;
  std::mutex mutex_;
  std::vector<int> sockets_;  ///< Those that libcurl has open.
};

}  // namespace base
