#pragma once

#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "base/clock.h"
#include "base/files/descriptor.h"
#include "base/net/address.h"

namespace support {

/// Relays connections from a free loopback port to a server.
class TcpProxy {
 public:
  /// What a client sends reaches the server `delay` later.
  explicit TcpProxy(base::Address server, base::Millis delay = {});

  [[nodiscard]] const base::Address& address() const { return address_; }
  /// `url` with the server's address replaced by the proxy's.
  [[nodiscard]] std::string in(std::string url) const;

  /// The connections that are open now stay so at both ends, and carry nothing. New ones work.
  void silence() { ++silences_; }
  /// Once a client sends `text`, that and all that it sends after it wait until release(). Call it before any connects.
  void hold_from(std::string text) { held_text_ = std::move(text); }
  [[nodiscard]] bool is_holding() const { return is_holding_; }
  /// What was held reaches the server.
  void release() { is_released_ = true; }
  /// How often clients have sent something after an answer to all that they had sent before.
  [[nodiscard]] int64_t round_trips() const { return round_trips_; }

 private:
  void accept(const std::stop_token& stop);
  void relay(const std::stop_token& stop, const base::Descriptor& client, int silences);

  const base::Address server_;
  const base::Millis delay_;
  const base::Address address_;
  base::Descriptor listener_;
  std::string held_text_;
  std::atomic<bool> is_holding_ = false;
  std::atomic<bool> is_released_ = false;
  std::atomic<int> silences_ = 0;
  std::atomic<int64_t> round_trips_ = 0;
  std::list<std::future<void>> relays_;
  std::jthread acceptor_;
};

/// A socket that listens on loopback. Connections to it are made, and never answered.
base::Descriptor listen_on(const base::Address& address);

}  // namespace support
