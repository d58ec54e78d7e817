#include "broker/cluster/broker_host.h"

#include <fmt/format.h>

#include "base/logging/log.h"
#include "broker/server/traffic.h"

namespace broker {
namespace {

using enum controller::Refusal::Kind;
using controller::BrokerState;

/// A dead process's session expires well within this time, so if registration is still refused, a live node has this
/// id.
constexpr base::Seconds kLongestRefusal{6};
constexpr base::Millis kAskAgainAfter{150};
constexpr base::Seconds kComplaintInterval{10};
constexpr base::Seconds kLongestLeave{5};
constexpr base::Millis kLongestLeaveWithoutLeader{1500};
/// Time for clients to learn that this broker is no longer their leader, before their connections close.
constexpr base::Millis kLinger{200};

std::vector<std::string> seeds_of(const MemberOptions& options) {
  std::vector<std::string> seeds = options.seeds;
  seeds.push_back(options.self.address);
  return seeds;
}

}  // namespace

BrokerHost::BrokerHost(const MemberOptions& options, base::Scheduler& scheduler, base::Disk& disk, Messenger& messenger,
                       ClusterId& cluster, FoundLogs found, Listener listener)
    : options_(options),
      scheduler_(scheduler),
      disk_(disk),
      messenger_(messenger),
      cluster_(cluster),
      found_(std::move(found)),
      listener_(std::move(listener)),
      random_(options.seed + 1),
      process_(Uuid::random(random_)),
      link_(scheduler, messenger, process_, seeds_of(options),
            {.replayed = [this](auto records) { follow(records); },
             .replaced =
                 [this] {
                   if (!replicas_) return;
                   replicas_->follow_all();
                   fetch_sessions_.wake_all();
                   groups_->note_topics_changed();
                   refresh_coordinators();
                 },
             .updated = [this] { updated(); },
             .failed = [this](base::Error error) { end(base::Failure(std::move(error))); }}),
      next_warning_(scheduler.now() + kComplaintInterval / 2) {}

void BrokerHost::tick() {
  if (messenger_.clustered())
    ticker_ = scheduler_.at(scheduler_.now() + ControllerLink::kTickInterval, [this] { tick(); });
  link_.tick(replicator_ ? replicator_->bytes_to_copy() : 0);
  if (replicator_) replicator_->tick();
  check_left();
  if (link_.leader()) {
    next_warning_ = scheduler_.now() + kComplaintInterval / 2;
  } else if (scheduler_.now() >= next_warning_) {
    next_warning_ = scheduler_.now() + kComplaintInterval;
    base::log_warn("No controller leads, or none can be reached. A majority of the voters must be up; looking at {}",
                   fmt::join(link_.controllers().empty() ? options_.seeds : link_.controllers(), ", "));
  }
  if (!options_.is_broker) listener_.ready(link_.leader().has_value());
}

void BrokerHost::receive(Envelope& envelope) {
  if (ended_) return;
  const controller::Peer& sender = envelope.sender;
  std::visit(
      [&]<typename Body>(Body& body) {
        if constexpr (requires { link_.receive(sender, body); }) {
          link_.receive(sender, body);
        } else if constexpr (requires { replicator_->receive(sender, body); }) {
          if (replicator_) replicator_->receive(sender, body);
        } else if constexpr (std::same_as<Body, TransactionMessage>) {
          if (participant_) receive(sender.id, body);
        } else if (sender.id != options_.self.id && !link_.controllers().empty()) {
          // The sender mistook this node for a controller.
          messenger_.send(sender.address, controller::ControllerRedirect{link_.controllers()});
        }
      },
      envelope.message);
}

void BrokerHost::receive(NodeId sender, const TransactionMessage& message) {
  std::visit(
      [&](const auto& body) {
        if constexpr (requires { transactions_->receive(sender, body); }) {
          transactions_->receive(sender, body);
        } else {
          participant_->receive(sender, body);
        }
      },
      message);
}

void BrokerHost::send(NodeId broker, TransactionMessage message) {
  if (broker == options_.self.id) {
    scheduler_.post([this, broker, sent = std::move(message)] {
      if (!ended_) receive(broker, sent);
    });
  } else if (const controller::BrokerInfo* known = link_.metadata().find_broker(broker)) {
    messenger_.send(known->status.cluster_address, std::move(message));
  }
}

void BrokerHost::follow(std::span<const controller::Record> records) {
  if (!replicas_) return;
  replicas_->follow(records);
  const auto changes_rights = [](const controller::Record& record) {
    return std::holds_alternative<controller::AclChanged>(record) ||
           std::holds_alternative<controller::UserChanged>(record);
  };
  if (std::ranges::any_of(records, changes_rights)) fetch_sessions_.wake_all();
  for (const controller::Record& record : records) {
    if (TopicCatalog::is_changed_by(record)) groups_->note_topics_changed();
    if (const auto* changed = std::get_if<controller::BrokerChanged>(&record)) {
      if (changed->status.state == BrokerState::kLive) replicator_->broker_changed(changed->id);
    }
  }
  refresh_coordinators();
}

void BrokerHost::updated() {
  const controller::Metadata& metadata = link_.metadata();
  if (messenger_.clustered() && metadata.cluster_id()) {
    if (auto adopted = cluster_.adopt(*metadata.cluster_id()); !adopted) return end(adopted);
  }
  if (!options_.is_broker || ended_) return;
  const controller::BrokerInfo* self = metadata.find_broker(options_.self.id);
  if (self == nullptr || self->status.process != process_) {
    if (!replicas_) return register_self();
    return end(base::fail("another process has registered as node {}", options_.self.id)
                   .fix("give each node a --node-id of its own"));
  }
  if (self->retired()) return end({});
  if (!replicas_) open(self->epoch);
  ensure_offsets_topic();
  check_left();
  if (!ended_)
    listener_.ready(self->live() && (messenger_.clustered() || metadata.find_topic(kOffsetsTopic) != nullptr));
}

void BrokerHost::register_self() {
  if (asking_ || left_ || (messenger_.clustered() && scheduler_.now() < ask_again_at_)) return;
  asking_ = true;
  const controller::BrokerInfo* known = link_.metadata().find_broker(options_.self.id);
  controller::BrokerInfo self{options_.self.id,
                              known == nullptr ? 0 : known->epoch,
                              options_.folder_id,
                              options_.advertised.host,
                              options_.advertised.port,
                              options_.rack,
                              {process_, options_.self.address}};
  // A standalone node keeps its metadata beside its logs, so a different id means only that its identity file was
  // replaced.
  if (known != nullptr && !messenger_.clustered()) self.folder_id = known->folder_id;
  link_.ask(controller::Register{std::move(self), defects_of(found_)}, [this](const auto& outcome) {
    asking_ = false;
    if (outcome) return updated();
    const auto& [kind, message] = outcome.error();
    ask_again_at_ = scheduler_.now() + kAskAgainAfter;
    if (kind == kRetired) return end(base::fail("{}", message).fix("empty its data folder to use it again"));
    if (!messenger_.clustered()) return end(base::fail("{}", message));
    if (kind != kForbidden) return;
    if (!refused_since_) refused_since_ = scheduler_.now();
    if (scheduler_.now() - *refused_since_ > kLongestRefusal) {
      end(base::fail("{}", message).fix("give this node a --node-id of its own"));
    }
  });
}

void BrokerHost::open(int64_t broker_epoch) {
  const controller::Metadata& metadata = link_.metadata();
  replicas_.emplace(
      ReplicaHost{options_.self.id, scheduler_, disk_, listener_.disk_failed,
                  [this](Partition& partition) { replicator_->changed(partition); }, messenger_.clustered()},
      options_.data_folder, metadata);
  replicator_.emplace(scheduler_, *replicas_, link_, messenger_, broker_epoch, options_.scrub_interval);
  replicas_->open(std::move(found_));
  // In a cluster the members of a group outlive their coordinator, and take a while to find the next.
  const base::Millis grace = messenger_.clustered() ? Group::kMaxSessionTimeout : options_.restored_member_grace;
  groups_.emplace(GroupOptions{grace, options_.offsets_retention, random_(), options_.consumer_timing}, scheduler_,
                  *replicas_, metadata);
  transaction_host_.emplace(scheduler_, metadata, *replicas_, std::bind_front(&BrokerHost::send, this));
  transactions_.emplace(options_.transactions, *transaction_host_, *replicator_, producer_ids_);
  participant_.emplace(*transaction_host_, *groups_, random_());
  refresh_coordinators();
  if (messenger_.clustered()) producer_ids_.reserve_ahead();
  services_.emplace(Services{options_.self.id, options_.auto_create_topics, scheduler_, metadata, link_, *replicas_,
                             *replicator_, *groups_, producer_ids_, *transactions_, *participant_, fetch_sessions_,
                             options_.default_partitions});
  maintain();
}

void BrokerHost::refresh_coordinators() {
  const base::Result<> refreshed = groups_->refresh();
  if (!refreshed && !messenger_.clustered()) end(refreshed);
  transactions_->refresh();
}

void BrokerHost::ensure_offsets_topic() {
  // With fewer brokers, the topic is created only for the first group. By then there may be more brokers to replicate
  // it to.
  const controller::Metadata& metadata = link_.metadata();
  if (asking_ || metadata.find_topic(kOffsetsTopic) != nullptr ||
      (messenger_.clustered() && metadata.usable_brokers() < 3))
    return;
  asking_ = true;
  link_.ask(controller::EnsureTopics{{std::string(kOffsetsTopic)}}, [this](const auto& outcome) {
    asking_ = false;
    if (!outcome && !messenger_.clustered()) end(base::fail("{}", outcome.error().message));
  });
}

void BrokerHost::maintain() {
  replicas_->maintain();
  groups_->maintain();
  transactions_->maintain();
  fetch_sessions_.expire(scheduler_.now());
  traffic().fetch_sessions = fetch_sessions_.size();
  traffic().fetch_session_evictions = fetch_sessions_.evictions();
  record_held_logs([] {});
  maintenance_ = scheduler_.at(scheduler_.now() + options_.maintenance_interval, [this] { maintain(); });
}

void BrokerHost::record_held_logs(base::Scheduler::Task done) {
  if (!messenger_.clustered()) return done();
  std::vector<PartitionKey> held;
  replicas_->for_each([&](Partition& partition) {
    const bool unusable = partition.health() == Partition::Health::kWithdrawn;
    if (unusable || (partition.log().durable_offset() > Offset(0) && !partition.is_truncating()))
      held.push_back(partition.key());
  });
  if (held == held_ && replicas_->still_listed().empty()) return done();
  held_ = held;
  const auto saved = std::make_shared<base::Result<>>();
  scheduler_.offload(
      base::Scheduler::WorkQueue::kBackground,
      [&disk = disk_, folder = options_.data_folder, held = std::move(held), saved] {
        *saved = save_held_logs(disk, folder, held);
      },
      [this, saved, removed = replicas_->still_listed(), done = std::move(done)] {
        if (*saved) replicas_->unlisted(removed);
        if (!*saved) held_.reset();  // So the next round tries again.
        done();
      });
}

void BrokerHost::leave(base::Scheduler::Task done) {
  if (!messenger_.clustered() || !replicas_ || ended_) return done();
  left_ = std::move(done);
  leaving_since_ = scheduler_.now();
  link_.leave();
}

void BrokerHost::check_left() {
  if (!left_) return;
  const BrokerState state = link_.metadata().find_broker(options_.self.id)->status.state;
  const auto waited = scheduler_.now() - leaving_since_;
  if (state == BrokerState::kStopped) {
    maintenance_ = scheduler_.at(scheduler_.now() + kLinger, std::exchange(left_, {}));
  } else if (ended_ || waited > kLongestLeave || (!link_.leader() && waited > kLongestLeaveWithoutLeader)) {
    base::log_warn("Stopping without a hand-over, since no controller answers");
    std::exchange(left_, {})();
  }
}

void BrokerHost::close(const base::Scheduler::Task& done) {
  ended_ = true;
  ticker_.reset();
  maintenance_.reset();
  if (!replicas_) return done();
  replicas_->close([this, done] { record_held_logs(done); });
}

void BrokerHost::end(base::Result<> outcome) {
  if (std::exchange(ended_, true)) return;
  listener_.ready(false);
  listener_.ended(std::move(outcome));
}

}  // namespace broker
