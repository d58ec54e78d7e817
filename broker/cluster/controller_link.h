#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "broker/cluster/messenger.h"
#include "controller/awake_clock.h"

namespace broker {

/// A node's link to the active controller. It sends heartbeats, keeps a read-only copy of the metadata, and carries
/// requests to whichever controller leads.
class ControllerLink {
 public:
  using Answered = std::function<void(const controller::Decided<std::string>& payload)>;

  static constexpr base::Millis kTickInterval{200};

  struct Listener {
    std::function<void(std::span<const controller::Record>)> replayed;
    std::function<void()> replaced;  ///< The metadata has been replaced as a whole.
    std::function<void()> updated;   ///< Called after each update from the leader.
    std::function<void(base::Error)> failed;
  };

  /// `seeds` are the addresses to try while no leader is known.
  ControllerLink(base::Scheduler& scheduler, Messenger& messenger, Uuid process, std::vector<std::string> seeds,
                 Listener listener);

  /// Call once at the start, and in a cluster every kTickInterval.
  void tick(uint64_t bytes_to_copy);
  void receive(const controller::Peer& sender, controller::Update& update);
  void receive(const controller::Peer& sender, controller::Reply& reply);
  void receive(const controller::Peer& sender, const controller::ControllerRedirect& redirect);
  /// Reports that a connection from the node has closed, so the node may have died.
  void suspect(NodeId node);

  /// Sends a request to the leader. Calls `answered` from a later task, when metadata() shows the outcome or the
  /// request has timed out.
  void ask(controller::Request::Body body, Answered answered);
  /// Sends a request once, if there is a leader, and waits for no reply.
  void tell(controller::Request::Body body);
  /// Asks the controller to move this broker's work elsewhere.
  void leave();

  [[nodiscard]] const controller::Metadata& metadata() const { return metadata_; }
  /// The active controller. Nothing unless it has been heard from recently.
  [[nodiscard]] std::optional<NodeId> leader() const;
  /// The quorum as its leader last described it.
  [[nodiscard]] const controller::QuorumView& quorum() const { return quorum_; }
  [[nodiscard]] std::vector<std::string> controllers() const;

 private:
  struct PendingRequest {
    controller::Request::Body body;
    Answered answered;
    base::Instant asked_at;
    std::optional<base::Instant> sent_at;  ///< Set while a leader may be working on it.
    controller::raft::Term sent_in;
    base::Instant retry_at;
    std::optional<controller::Refusal> last_refusal;
    std::optional<controller::Reply> reply;  ///< Held until the metadata shows its outcome.
  };

  base::Result<> replay(const controller::Update& update);
  void send_heartbeat(const std::string& address, bool receipt);
  void advance_requests();
  /// Sends or resends the request if that is due. Gives the outcome once it is answered or has timed out.
  std::optional<controller::Decided<std::string>> advance_request(uint64_t id, PendingRequest& pending);

  Messenger& messenger_;
  controller::AwakeClock clock_;
  Uuid process_;
  std::vector<std::string> seeds_;
  std::vector<std::string> redirected_to_;
  Listener listener_;

  controller::Metadata metadata_{controller::Metadata::Indexes::kNone};
  controller::raft::Index applied_;
  controller::QuorumView quorum_;
  std::optional<controller::Peer> leader_;
  base::Instant leader_heard_at_;
  std::map<uint64_t, PendingRequest> pending_requests_;
  uint64_t next_id_;
  uint64_t bytes_to_copy_ = 0;
  bool leaving_ = false;
};

}  // namespace broker
