#include "broker/cluster/controller_host.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "broker/groups/offsets_topic.h"
#include "broker/handlers/api.h"
#include "broker/transactions/state_topic.h"

namespace broker {
namespace {

using enum controller::Refusal::Kind;
using controller::Controller;
using controller::Decided;
using controller::Proposal;
using controller::refuse;
namespace raft = controller::raft;

constexpr base::Seconds kFoundersRegisterWithin{2};
constexpr base::Seconds kLongestHandOver{1};

/// Keeps a handler's response in memory. The response must have no file ranges.
class CapturedReply final : public ReplySlot {
 public:
  explicit CapturedReply(std::function<void(std::string)> done) : done_(std::move(done)) {}
  void send(Frame frame) override { done_(std::move(frame.at(0).bytes)); }
  void disconnect(std::string_view /*reason*/) override { done_({}); }

 private:
  std::function<void(std::string)> done_;
};

controller::NewTopic definition_of(const std::string& topic) {
  if (topic == kOffsetsTopic) return offsets_topic_definition();
  return topic == kTransactionsTopic ? transactions_topic_definition() : controller::NewTopic{topic};
}

}  // namespace

ControllerHost::ControllerHost(base::Scheduler& scheduler, Messenger& messenger, std::unique_ptr<Controller> controller,
                               controller::QuorumOptions options)
    : scheduler_(scheduler),
      messenger_(messenger),
      controller_(std::move(controller)),
      quorum_(std::move(options), *controller_,
              [this](const std::string& address, controller::Hello hello) { messenger_.send(address, hello); }),
      heartbeat_manager_(*controller_, quorum_, [this](const std::string& address, controller::Update update) {
        messenger_.send(address, std::move(update));
      }) {
  controller_->connect([this](raft::Message message) { route(std::move(message)); });
  controller_->observe([this](std::span<const controller::Record>) {
    on_applied();
    heartbeat_manager_.publish();
  });
}

void ControllerHost::start() {
  if (messenger_.clustered()) tick();
}

void ControllerHost::tick() {
  timer_ = scheduler_.at(scheduler_.now() + Controller::kTickInterval, [this] { tick(); });
  controller_->drive([](raft::Raft& raft, base::Instant now) { raft.tick(now); });
  quorum_.tick();
  heartbeat_manager_.tick();
  const raft::Raft& raft = controller_->raft();
  if (!controller_->active()) active_since_.reset();
  if (raft.leader() && std::exchange(announced_, raft.term()) != raft.term()) {
    base::log_info("Node {} leads the controller quorum in term {}", *raft.leader(), raft.term());
  }
  if (retired_ && (raft.role() != raft::Role::kLeader || controller_->now() > retire_by_))
    std::exchange(retired_, {})();
}

void ControllerHost::retire(base::Scheduler::Task done) {
  bool is_transferring_leadership = false;
  controller_->drive([&](raft::Raft& raft, base::Instant) {
    raft.retire();
    is_transferring_leadership = raft.transfer_leadership();
  });
  if (!is_transferring_leadership) return done();
  retired_ = std::move(done);
  retire_by_ = controller_->now() + kLongestHandOver;
}

void ControllerHost::route(raft::Message message) {
  const auto heard = addresses_.find(message.to_disk);
  const raft::Member* member = raft::find_member(controller_->raft().members(), message.to);
  if (heard != addresses_.end()) {
    messenger_.send(heard->second, std::move(message));
  } else if (member != nullptr) {
    messenger_.send(member->address, std::move(message));
  }
}

void ControllerHost::receive(Envelope& envelope) {
  const controller::Peer& sender = envelope.sender;
  if (envelope.cluster != Uuid()) quorum_.never_found();
  if (auto* message = std::get_if<raft::Message>(&envelope.message)) {
    addresses_[message->from_disk] = sender.address;
    controller_->drive([&](raft::Raft& raft, base::Instant now) { raft.receive(std::move(*message), now); });
  } else if (const auto* heartbeat = std::get_if<controller::Heartbeat>(&envelope.message)) {
    heartbeat_manager_.hear(sender, envelope.newest, *heartbeat);
    if (heartbeat->lost) send_redirect(sender);
  } else if (const auto* hello = std::get_if<controller::Hello>(&envelope.message)) {
    addresses_[hello->disk] = sender.address;
    quorum_.hear(sender, *hello);
    send_redirect(sender);
  } else if (const auto* redirect = std::get_if<controller::ControllerRedirect>(&envelope.message)) {
    quorum_.hear(*redirect);
  } else if (auto* request = std::get_if<controller::Request>(&envelope.message)) {
    serve(sender, *request);
  }
}

void ControllerHost::suspect(NodeId node) {
  controller_->drive([&](raft::Raft& raft, base::Instant now) { raft.suspect(node, now); });
  heartbeat_manager_.suspect(node);
}

void ControllerHost::send_redirect(const controller::Peer& seeker) {
  controller::ControllerRedirect redirect;
  for (const raft::Member& member : controller_->raft().members()) {
    const auto heard = addresses_.find(member.disk);
    redirect.controllers.push_back(heard == addresses_.end() ? member.address : heard->second);
  }
  if (messenger_.clustered() && !redirect.controllers.empty()) messenger_.send(seeker.address, std::move(redirect));
}

void ControllerHost::serve(const controller::Peer& sender, controller::Request& request) {
  const Finish finish = [this, address = sender.address, id = request.id](Decided<std::string> outcome) {
    if (id == 0) return;
    controller::Reply reply{id, controller_->applied()};
    if (outcome) {
      reply.payload = *std::move(outcome);
    } else {
      reply.refusal = outcome.error();
    }
    messenger_.send(address, std::move(reply));
  };
  if (messenger_.clustered() && (!controller_->active() || controller_->raft().is_transferring_leadership())) {
    return finish(refuse(kNotLeader, "This node is not the active controller."));
  }
  std::visit([&](auto& body) { handle(body, finish); }, request.body);
}

void ControllerHost::decide(std::function<Decided<>(Proposal&)> decision, const Finish& finish) {
  const auto decided = std::make_shared<Decided<>>();
  controller_->change(
      [decision = std::move(decision), decided](Proposal& proposal) {
        *decided = decision(proposal);
        if (!*decided) proposal.discard();
      },
      [decided, finish](const Decided<>& committed) {
        const Decided<>& outcome = committed ? *decided : committed;
        finish(outcome ? Decided<std::string>() : std::unexpected(outcome.error()));
      });
}

ControllerHost::Finish ControllerHost::when_published(const Finish& finish) {
  if (!messenger_.clustered()) return finish;
  return [this, finish](Decided<std::string> outcome) {
    heartbeat_manager_.when_published([finish, outcome = std::move(outcome)] { finish(outcome); });
  };
}

bool ControllerHost::awaits_founders() {
  const controller::Metadata& metadata = controller_->metadata();
  if (!active_since_) active_since_ = controller_->now();
  return metadata.topics().empty() &&
         metadata.brokers().size() < std::min<size_t>(3, raft::count_voters(controller_->raft().members())) &&
         controller_->now() - *active_since_ < kFoundersRegisterWithin;
}

void ControllerHost::handle(controller::Register& request, const Finish& finish) {
  decide(
      [this, request = std::move(request)](Proposal& proposal) { return heartbeat_manager_.admit(proposal, request); },
      finish);
}

void ControllerHost::handle(controller::ChangeInSync& request, const Finish& /*finish*/) {
  controller_->change([changes = std::move(request.changes)](Proposal& proposal) { proposal.change_in_sync(changes); },
                      [](const Decided<>&) {});
}

void ControllerHost::handle(controller::WithdrawReplica& request, const Finish& finish) {
  decide(
      [request](Proposal& proposal) { return proposal.withdraw_replica(request.broker, request.key, request.epoch); },
      finish);
}

void ControllerHost::handle(controller::ReserveProducerIds& /*request*/, const Finish& finish) {
  const auto first = std::make_shared<std::string>();
  controller_->change(
      [first](Proposal& proposal) {
        base::append_be(*first, proposal.reserve_producer_ids(controller::ReserveProducerIds::kCount));
      },
      [first, finish](const Decided<>& outcome) {
        finish(outcome ? Decided<std::string>(*first) : std::unexpected(outcome.error()));
      });
}

void ControllerHost::handle(controller::EnsureTopics& request, const Finish& finish) {
  if (awaits_founders()) return finish(refuse(kNotYet, "The cluster's brokers are still starting."));
  decide(
      [names = std::move(request.names)](Proposal& proposal) {
        for (const std::string& name : names) {
          // A topic that cannot be created is reported to the client as unknown.
          std::ignore = proposal.create_topic(definition_of(name));
        }
        return Decided<>();
      },
      finish);
}

void ControllerHost::handle(controller::Forward& request, const Finish& finish) {
  if (awaits_founders()) return finish(refuse(kNotYet, "The cluster's brokers are still starting."));
  const auto respond = when_published(finish);
  const auto change = [this](Controller::Decide decide, Controller::Done done) {
    controller_->change(std::move(decide), std::move(done));
  };
  dispatch_to_controller({change, controller_->metadata(), &controller_->raft()}, request.request, request.caller,
                         std::make_shared<CapturedReply>(respond));
}

void ControllerHost::handle(controller::Rebalance& request, const Finish& finish) {
  decide(
      [request](Proposal& proposal) {
        proposal.set_copy_rate(request.copy_rate);
        return proposal.rebalance(request.replicas);
      },
      finish);
}

void ControllerHost::handle(controller::Decommission& request, const Finish& finish) {
  const raft::Members& members = controller_->raft().members();
  const raft::Member* member = raft::find_member(members, request.node);
  if (member != nullptr && member->votes() && raft::count_voters(members) == 1) {
    return finish(refuse(kForbidden, "Node {} is the only voter. Add another first.", request.node));
  }
  if (member != nullptr && controller_->metadata().find_broker(request.node) == nullptr) {
    controller::SetVoter demotion{request.node, false};
    return handle(demotion, finish);
  }
  decide(
      [request](Proposal& proposal) {
        proposal.set_copy_rate(request.copy_rate);
        return proposal.drain(request.node);
      },
      finish);
}

void ControllerHost::handle(controller::SetVoter& request, const Finish& finish) {
  if (!messenger_.clustered()) {
    return finish(
        refuse(kForbidden, "This node is on its own. Start it with --cluster-listen, so that others can join."));
  }
  const Decided<> outcome = quorum_.set_voter(request.node, request.votes);
  finish(outcome ? Decided<std::string>() : std::unexpected(outcome.error()));
}

void ControllerHost::handle(controller::AcceptLoss& request, const Finish& finish) {
  decide([request](Proposal& proposal) { return proposal.accept_loss(request.node, request.topic); }, finish);
}

void ControllerHost::handle(controller::EditUser& request, const Finish& finish) {
  using enum controller::EditUser::Action;
  decide(
      [request](Proposal& proposal) -> Decided<> {
        if (request.action == kRemove) {
          proposal.remove_user(request.name);
          return {};
        }
        const controller::User* known = proposal.metadata().access().find_user(request.name);
        if (known == nullptr && request.action == kAlter) return refuse(kInvalidRequest, "There is no such user.");
        controller::User user = known == nullptr ? controller::User() : *known;
        user.role = request.role.value_or(user.role);
        if (!request.credentials.empty()) user.credentials = request.credentials;
        return proposal.put_user(request.name, std::move(user));
      },
      when_published(finish));
}

void ControllerHost::handle(controller::EditAcls& request, const Finish& finish) {
  decide(
      [request](Proposal& proposal) -> Decided<> {
        for (const controller::Acl& acl : request.acls) {
          if (!request.hold) {
            proposal.remove_acls(
                {acl.resource, acl.name, acl.pattern, acl.principal, acl.host, acl.operation, acl.permission});
          } else if (Decided<> added = proposal.add_acl(acl); !added) {
            return added;
          }
        }
        return {};
      },
      when_published(finish));
}

}  // namespace broker
