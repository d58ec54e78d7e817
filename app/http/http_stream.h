#pragma once

#include <httplib.h>

#include "base/net/tls.h"

namespace app {

/// The connection of one HTTP request, plain or under TLS. Unlike the library's own, it bounds the size of the headers
/// and the time that the whole request may take to arrive. For one thread.
class HttpStream final : public httplib::Stream {
 public:
  /// Borrows the socket. `session` is null without TLS.
  HttpStream(int socket, ssl_st* session);

  /// The library limits the body.
  void begin_body() { allowance_ = SIZE_MAX; }
  [[nodiscard]] bool has_overflowed() const { return allowance_ == 0; }
  /// Ends the answer in a way that lets it arrive even if the client is still sending.
  void finish();

  [[nodiscard]] bool is_readable() const override { return true; }
  [[nodiscard]] bool is_writable() const override { return true; }
  ssize_t read(char* into, size_t size) override;
  /// Writes nothing while it has overflowed.
  ssize_t write(const char* from, size_t size) override;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  [[nodiscard]] int socket() const override { return socket_; }

 private:
  /// Repeats `attempt` until it gets somewhere, waiting for `event` or for what TLS needs. Negative on a failure.
  ssize_t persist(short event, base::Instant deadline, const std::function<ssize_t()>& attempt) const;

  int socket_;
  ssl_st* session_;
  base::Instant deadline_;
  size_t allowance_;
  std::array<char, 16 << 10> buffer_{};
  std::string_view unread_;
};

}  // namespace app
