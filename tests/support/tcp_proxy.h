#pragma once

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "base/files/descriptor.h"
#include "base/net/address.h"

namespace support {

/// Relays connections from a free loopback port to a server.
class TcpProxy {
 public:
  explicit TcpProxy(base::Address server);

  [[nodiscard]] const base::Address& address() const { return address_; }
  /// `url` with the server's address replaced by the proxy's.
  [[nodiscard]] std::string in(std::string url) const;

  /// The connections that are open now stay so at both ends, and carry nothing. New ones work.
  void silence() { ++silences_; }

 private:
  void accept(const std::stop_token& stop);
  void relay(const std::stop_token& stop, const base::Descriptor& client, int silences) const;

  const base::Address server_;
  const base::Address address_;
  base::Descriptor listener_;
  std::atomic<int> silences_ = 0;
  std::list<std::future<void>> relays_;
  std::jthread acceptor_;
};

/// A socket that listens on loopback. Connections to it are made, and never answered.
base::Descriptor listen_on(const base::Address& address);

}  // namespace support
