#pragma once

#include <map>
#include <vector>

#include "stream/native/connection.h"

namespace stream::native {

/// The broker in this process. Its advertised address may lead to it only from outside, as behind a container's port.
struct OwnBroker {
  base::Address advertised;
  base::Address listener;
};

/// Gives each request a connection to itself, since a broker serves a connection's requests one after another, and a
/// fetch, a join or a commit would hold up the rest. It lives on the loop's thread.
class ConnectionPool {
 public:
  /// A request fails once its broker has been silent for `timeout` longer than the request may wait.
  ConnectionPool(base::EventLoop& loop, std::optional<OwnBroker> own_broker, Credentials credentials,
                 base::Millis timeout)
      : loop_(loop), own_broker_(std::move(own_broker)), credentials_(std::move(credentials)), timeout_(timeout) {}

  /// See Connection::send(). Gives the connection that it took.
  template <typename Request>
  std::weak_ptr<Connection> send(const base::Address& broker, const Request& request, OnReply<Request> done,
                                 base::Millis wait = {}) {
    return send_frame(broker, encode_request(request), wait,
                      [done = std::move(done)](const auto& frame) { done(decode_reply<Request>(frame)); });
  }

  /// Closes the connections that have timed out, and the idle ones that are not needed. Gives those that have been
  /// silent for long enough that their broker may be frozen.
  std::vector<std::shared_ptr<Connection>> sweep();

  /// When a request to the broker last failed or was seen to stall, unless one has been answered since.
  [[nodiscard]] std::optional<base::Instant> failed_at(const base::Address& broker) const;

 private:
  struct Broker {
    std::vector<std::shared_ptr<Connection>> connections;
    std::optional<base::Instant> failed_at;
  };

  std::weak_ptr<Connection> send_frame(const base::Address& address, std::string frame, base::Millis wait,
                                       Connection::OnFrame done);

  base::EventLoop& loop_;
  const std::optional<OwnBroker> own_broker_;
  const Credentials credentials_;
  const base::Millis timeout_;
  std::map<std::pair<std::string, uint16_t>, Broker> brokers_;  ///< By host and port. None is ever removed.
};

}  // namespace stream::native
