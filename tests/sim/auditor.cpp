#include "tests/sim/auditor.h"

#include "tests/sim/transactor.h"
#include "tests/sim/workload.h"

namespace sim {

using broker::NodeId;
using broker::Offset;
namespace raft = controller::raft;

History& Auditor::history_of(const broker::TopicPartition& partition) {
  const bool compacted = partition.topic == "compacted" || broker::is_internal_topic(partition.topic);
  return histories_.try_emplace(partition, fmt::format("{}/{}", partition.topic, partition.partition), compacted)
      .first->second;
}

History* Auditor::history_of(const Machine& machine, broker::PartitionKey key) {
  return &history_of({machine.services()->metadata.find_topic(key.topic)->name, key.index});
}

void Auditor::check_quorum(Machine& machine) {
  const raft::Raft& raft = machine.controller()->raft();
  if (raft.role() == raft::Role::kLeader) {
    const auto [known, is_new] = leaders_.try_emplace(raft.term(), machine.id());
    if (is_new) cluster_.world.trace("node {} leads term {}", machine.id(), raft.term());
    if (known->second != machine.id()) {
      throw Violation(
          fmt::format("two leaders in one term: nodes {} and {} in term {}", known->second, machine.id(), raft.term()));
    }
  }
  last_committed_ = std::max(last_committed_, raft.commit_index());
  raft::Index& checked = commits_checked_[{machine.id(), machine.life}];
  checked = std::max(checked, raft.log().snapshot().last.index);
  if (checked >= raft.commit_index()) return;
  for (const raft::Entry& entry : raft.log().slice(checked + 1, raft.commit_index())) {
    const auto [known, is_new] = committed_.try_emplace(entry.id.index, entry);
    if (known->second != entry) {
      throw Violation(
          fmt::format("a committed entry changed: node {} has another at index {}", machine.id(), entry.id.index));
    }
    if (is_new) check_unbeatable(machine, entry.id);
  }
  checked = raft.commit_index();
}

/// No voter that lacks a committed entry may have a log that a majority would vote for.
void Auditor::check_unbeatable(const Machine& leader, raft::EntryId committed) {
  const raft::Members& members = leader.controller()->raft().members();
  std::vector<const raft::Log*> logs;
  for (const raft::Member& member : members) {
    const controller::Controller* voter = cluster_.at(member.id).controller();
    if (member.votes() && voter != nullptr && voter->disk() == member.disk) logs.push_back(&voter->raft().log());
  }
  // Across a change of members, the voters that committed an entry are not these.
  if (leader.controller()->raft().log().members_at(committed.index) != members) return;
  for (const raft::Log* rival : logs) {
    if (rival->snapshot().last.index >= committed.index || rival->term_at(committed.index) == committed.term) continue;
    const size_t votes =
        std::ranges::count_if(logs, [&](const raft::Log* voter) { return voter->last() <= rival->last(); });
    if (votes > raft::count_voters(members) / 2) {
      throw Violation(
          fmt::format("a committed entry can be lost: a node that lacks index {} can be elected", committed.index));
    }
  }
}

void Auditor::check_replicas() {
  for (Machine& machine : cluster_.machines) {
    if (broker::Services* services = machine.services()) {
      services->replicas.for_each([&](broker::Partition& partition) { check_replica(machine, partition); });
    }
  }
  for (const Machine& machine : cluster_.machines) {
    const controller::Controller* controller = machine.controller();
    if (controller != nullptr && controller->applied() == last_committed_) {
      return check_electable(controller->metadata());
    }
  }
}

void Auditor::check_electable(const controller::Metadata& metadata) {
  for (const auto& [name, history] : histories_) {
    const controller::TopicInfo* topic = metadata.find_topic(name.topic);
    if (topic == nullptr) continue;
    const controller::PartitionInfo& info = topic->partitions[name.partition];
    for (const NodeId replica : info.replicas) {
      const broker::Services* services = cluster_.at(replica).services();
      broker::Partition* partition =
          services == nullptr ? nullptr : services->replicas.find({topic->id, name.partition});
      const bool electable = broker::has(info.in_sync, replica) || broker::has(info.eligible, replica);
      if (!electable || partition == nullptr || partition->log().durable_offset().value >= history.end()) continue;
      throw Violation(fmt::format("a record can be lost: node {} may lead {}, and has {} of its {} on disk", replica,
                                  history.name(), partition->log().durable_offset(), history.end()));
    }
  }
}

void Auditor::check_replica(Machine& machine, broker::Partition& partition) {
  if (partition.log().end_offset() == Offset(0) || !partition.is_readable()) return;
  auto& [checked, led] =
      replicas_checked_.try_emplace({{machine.id(), machine.life}, partition.key()}, Offset(0), broker::kNoLeaderEpoch)
          .first->second;
  if (partition.leads() && std::exchange(led, partition.leader_epoch()) != led) {
    const NodeId known = partition_leaders_.try_emplace({partition.key(), led}, machine.id()).first->second;
    if (known != machine.id()) {
      throw Violation(fmt::format("two leaders in one epoch: nodes {} and {} in epoch {} of {}", known, machine.id(),
                                  led, history_of(machine, partition.key())->name()));
    }
  }
  const Offset from = std::max(std::exchange(checked, partition.high_watermark()), partition.log().start_offset());
  if (from >= checked) return;
  if (const auto records = read(partition, from)) {
    history_of(machine, partition.key())
        ->read(fmt::format("node {}", machine.id()), from.value, checked.value, *records);
  }
}

std::optional<History::Records> Auditor::read(broker::Partition& partition, Offset from) {
  History::Records records;
  while (from < partition.high_watermark()) {
    // Read the log directly, since the partition would react to any damage.
    const base::Result<std::string> batches =
        partition.log().read_checked(from, partition.high_watermark(), 1 << 20, true);
    if (!batches || batches->empty()) return std::nullopt;
    from = Offset(unpack(*batches, from.value, records));
  }
  return records;
}

std::string Auditor::why_not_converged() {
  const Machine* leader = cluster_.leader();
  if (leader == nullptr) return "no controller leads";
  const controller::Metadata& metadata = leader->controller()->metadata();
  for (const Machine& machine : cluster_.machines) {
    const controller::BrokerInfo* broker = metadata.find_broker(machine.id());
    if (broker != nullptr && broker->retired()) continue;
    if (broker != nullptr && broker->status.draining) return fmt::format("node {} is still draining", machine.id());
    if (!machine.is_up() || machine.member->why_not_ready()) return fmt::format("node {} is not ready", machine.id());
    if (!machine.is_controller) continue;
    const raft::Member* member = raft::find_member(leader->controller()->raft().members(), machine.id());
    if (member == nullptr || member->disk != machine.controller()->disk() ||
        member->type == raft::MemberType::kLearner ||
        machine.controller()->applied() != leader->controller()->applied()) {
      return fmt::format("controller {} has not caught up", machine.id());
    }
  }
  for (const auto& [name, topic] : metadata.topics()) {
    for (int32_t index = 0; const controller::PartitionInfo& partition : topic.partitions) {
      if (partition.moving() || partition.in_sync.size() != partition.replicas.size() ||
          partition.leader != partition.replicas.front()) {
        return fmt::format("{}/{} has leader {}, replicas {}, in sync {}, eligible {}, {} truncated, target {}", name,
                           index, partition.leader, fmt::join(partition.replicas, ","),
                           fmt::join(partition.in_sync, ","), fmt::join(partition.eligible, ","),
                           partition.truncated.size(), fmt::join(partition.target, ","));
      }
      ++index;
    }
  }
  return "";
}

std::string Auditor::check_whole_logs() {
  if (std::string why = why_not_converged(); !why.empty()) return why;
  std::vector<std::tuple<History*, NodeId, Offset, History::Records>> logs;
  for (const auto& [name, topic] : cluster_.leader()->controller()->metadata().topics()) {
    for (int32_t index = 0; index < std::ssize(topic.partitions); ++index) {
      std::optional<Offset> end;
      for (const NodeId replica : topic.partitions[index].replicas) {
        broker::Partition* partition = cluster_.at(replica).services()->replicas.find({topic.id, index});
        if (partition != nullptr && !end) end = partition->log().end_offset();
        const bool rests = partition != nullptr && partition->is_readable() && partition->high_watermark() == end;
        auto records = rests ? read(*partition, partition->log().start_offset()) : std::nullopt;
        if (!records) return fmt::format("{}/{} is behind or damaged on node {}", name, index, replica);
        logs.emplace_back(&history_of({name, index}), replica, partition->log().start_offset(), *std::move(records));
      }
    }
  }
  for (const auto& [history, replica, start, records] : logs)
    history->read_whole(fmt::format("node {}", replica), start.value, records);
  return "";
}

std::string Auditor::check_transactions(TransactionHistory& history) {
  std::vector<std::tuple<std::string, broker::TopicPartition, std::vector<int64_t>>> views;
  for (const broker::TopicPartition& name : kTransactionPartitions) {
    for (const Machine& machine : cluster_.machines) {
      broker::Services* services = machine.services();
      broker::Partition* partition =
          services == nullptr ? nullptr : services->replicas.find(name.topic, name.partition);
      if (partition == nullptr) continue;
      if (partition->last_stable_offset() < partition->log().end_offset()) {
        return fmt::format("a transaction hangs at offset {} of {} on node {}", partition->last_stable_offset(),
                           place_of(name), machine.id());
      }
      auto& [reader, place, serials] =
          views.emplace_back(fmt::format("node {}", machine.id()), name, std::vector<int64_t>());
      for (int64_t position = 0; Offset(position) < partition->high_watermark();) {
        Offset limit = partition->high_watermark();
        broker::FetchResponse::Partition answer;
        answer.aborted_transactions.emplace();
        for (const auto& aborted : partition->log().transactions().aborted_between(Offset(position), limit)) {
          answer.aborted_transactions->push_back({aborted.producer_id, aborted.first_offset});
        }
        const std::string batches = partition->log().read_checked(Offset(position), limit, 1 << 20, true).value();
        answer.records.bytes = batches;
        std::ranges::copy(committed_serials(answer, position), std::back_inserter(serials));
      }
      for (const int64_t serial : serials) history.seen(reader, serial);
    }
  }
  for (const auto& [reader, name, serials] : views)
    history.check_place(reader, place_of(name), serials, name.topic == "compacted");
  return "";
}

}  // namespace sim
