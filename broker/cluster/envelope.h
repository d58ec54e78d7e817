#pragma once

#include <string>
#include <variant>

#include "base/result.h"
#include "broker/replication/messages.h"
#include "broker/transactions/messages.h"
#include "controller/messages.h"

/// What nodes send each other. A change to a message needs a new version of the protocol, and a new kind may be sent
/// only once the metadata shows that version. The envelope's header and the Rejection never change.
namespace broker {

using controller::kNewestProtocol;
using controller::kOldestProtocol;

/// The answer to a node of another cluster or protocol version.
struct Rejection {
  std::string reason;
  void fields(auto& io) { io(reason); }
};

/// A starting node sends this to the nodes that its flags name, to find out whether they would reject it.
struct StartupProbe {
  bool is_answer = false;
  void fields(auto& io) { io(is_answer); }
};

using Message =
    std::variant<Rejection, StartupProbe, controller::raft::Message, controller::Hello, controller::ControllerRedirect,
                 controller::Heartbeat, controller::Update, controller::Request, controller::Reply, ReplicaFetchRequest,
                 ReplicaFetchResponse, TransactionMessage>;

struct Envelope {
  uint16_t protocol = kOldestProtocol;  ///< The oldest version that has the message.
  Uuid cluster;                         ///< Zero while the sender does not know it.
  controller::Peer sender;
  Message message;  ///< If this node does not speak `protocol`, any message but a Rejection decodes as a StartupProbe.
  uint16_t newest = kNewestProtocol;  ///< The newest version that the sender speaks.

  [[nodiscard]] bool is_understood() const { return protocol >= kOldestProtocol && protocol <= kNewestProtocol; }
  [[nodiscard]] std::string encode() const;
  static base::Result<Envelope> decode(std::string_view bytes);
};

}  // namespace broker
