#pragma once

#include <string>
#include <variant>

#include "base/result.h"
#include "broker/replication/messages.h"
#include "controller/messages.h"

/// What nodes send each other.
namespace broker {

/// The version of the protocol. It rises with any change to a message, and that release must go on speaking the version
/// before to nodes whose `newest` it is. The envelope's header and the Rejection never change.
inline constexpr uint16_t kProtocol = 1;

/// The answer to a node of another cluster or protocol version.
struct Rejection {
  std::string reason;
  void fields(auto& io) { io(reason); }
};

/// A starting node makes sure by this that the nodes which its flags name will have it.
struct StartupProbe {
  bool is_answer = false;
  void fields(auto& io) { io(is_answer); }
};

using Message = std::variant<Rejection, StartupProbe, controller::raft::Message, controller::Hello,
                             controller::ControllerRedirect, controller::Heartbeat, controller::Update,
                             controller::Request, controller::Reply, ReplicaFetchRequest, ReplicaFetchResponse>;

struct Envelope {
  uint16_t protocol = kProtocol;  ///< That which the message is written in.
  Uuid cluster;                   ///< Zero while the sender does not know it.
  controller::Peer sender;
  Message message;  ///< In a version that is not spoken here, a StartupProbe stands for anything but a Rejection.
  uint16_t newest = kProtocol;  ///< Of those that the sender speaks.

  [[nodiscard]] bool is_understood() const { return protocol == kProtocol; }
  [[nodiscard]] std::string encode() const;
  static base::Result<Envelope> decode(std::string_view bytes);
};

}  // namespace broker
