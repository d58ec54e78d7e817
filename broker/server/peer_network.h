#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "base/net/socket.h"
#include "broker/cluster/messenger.h"
#include "broker/server/peer_socket.h"

/// Messages between nodes, over TCP. A connection carries them one way, each after its size as four bytes.
namespace broker {

/// Connects to each address when there is first something to send, and again after a failure. What cannot be sent is
/// dropped.
class TcpNetwork final : public Network {
 public:
  TcpNetwork(base::EventLoop& loop, Security security);
  ~TcpNetwork() override;

  void send(const std::string& address, Channel channel, std::string bytes) override;

 private:
  class Link;

  base::EventLoop& loop_;
  const Security security_;
  std::map<std::pair<std::string, Channel>, std::shared_ptr<Link>> links_;
};

/// Accepts other nodes' connections from its creation on, and reads their messages.
class PeerServer {
 public:
  /// Gives the sender's id, unless its message was rejected. An error closes the connection.
  using Receive = std::function<base::Result<std::optional<NodeId>>(std::string_view bytes)>;
  using Closed = std::function<void(NodeId sender)>;

  PeerServer(base::Scheduler& scheduler, base::Listener listener, Security security, Receive receive, Closed closed);

 private:
  struct Inbound {
    PeerSocket socket;
    std::unique_ptr<base::Scheduler::Timer> deadline;  ///< Until it is established.
    std::string buffer;
    size_t filled = 0;
    std::optional<NodeId> sender;
  };

  void add_connection(base::Socket socket);
  void establish(Inbound& inbound);
  void read(Inbound& inbound);
  base::Result<> take_messages(Inbound& inbound);

  base::Scheduler& scheduler_;
  const Security security_;
  Receive receive_;
  Closed closed_;
  std::map<Inbound*, std::unique_ptr<Inbound>> connections_;
  base::Acceptor acceptor_;
};

}  // namespace broker
