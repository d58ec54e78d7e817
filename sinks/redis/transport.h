#pragma once

#include <span>
#include <stop_token>

#include "base/files/descriptor.h"
#include "base/net/http_client.h"
#include "base/net/tls.h"
#include "sinks/redis/url.h"

namespace sinks::redis {

/// A TCP connection, perhaps under TLS. A call blocks until it is done, the stop token is set, or nothing has moved for
/// `timeout`. For one thread at a time.
class Transport {
 public:
  static base::Result<Transport> open(const Url& url, const base::TlsFiles& tls, std::stop_token stop,
                                      base::Millis timeout);

  base::Result<> send(std::string_view bytes);
  /// Gives how many bytes it has read, which is at least one.
  base::Result<size_t> receive(std::span<char> into);

 private:
  Transport(std::stop_token stop, base::Millis timeout) : stop_(std::move(stop)), timeout_(timeout) {}

  base::Result<> connect(const base::Address& address);
  base::Result<> begin_tls(const std::string& host, const base::TlsFiles& files);
  /// `events` are those of poll().
  base::Result<> await(int16_t events);
  /// Takes what a call on the socket or the TLS session has returned, and waits if the call is to be made again.
  base::Result<size_t> transferred(ssize_t outcome, int16_t events);

  std::stop_token stop_;
  base::Millis timeout_;
  base::Descriptor socket_;
  base::TlsSession tls_{nullptr, nullptr};
};

}  // namespace sinks::redis
