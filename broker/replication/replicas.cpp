#include "broker/replication/replicas.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/command_text.h"
#include "broker/log/discard.h"

namespace broker {
namespace {

/// Recovery assumes that retention removed a missing oldest segment. A replicated log checks that against its
/// checkpoint.
bool lost_first_segment(base::Disk& disk, const Log& log) {
  if (log.first_offset() == Offset(0)) return false;
  const std::string path = fmt::format("{}/{}", log.folder(), Checkpoint::kFileName);
  const base::Result<Checkpoint> checkpoint = Checkpoint::decode(disk.read_whole(path).value_or(""), path);
  return !checkpoint || checkpoint->state.start_offset < log.first_offset();
}

}  // namespace

void Replicas::open(FoundLogs found) {
  found_ = std::move(found);
  follow_all();
  for (const auto& [key, unclaimed] : std::exchange(found_, {})) {
    if (host_.clustered) still_listed_.insert(key);
    if (unclaimed.folder.empty()) continue;
    base::log_warn("Removing {}, which is no replica of this broker's", unclaimed.folder);
    if (auto removed = discard_log(host_.disk, unclaimed.folder); !removed)
      base::log_warn("{}", removed.error().text());
  }
}

void Replicas::follow(std::span<const controller::Record> records) {
  for (const controller::Record& record : records) {
    if (const auto* changed = std::get_if<controller::PartitionChanged>(&record)) reconcile(changed->key);
    if (const auto* created = std::get_if<controller::TopicCreated>(&record)) reconcile(created->topic.name);
    if (const auto* grown = std::get_if<controller::PartitionsAdded>(&record)) reconcile(grown->topic);
    if (const auto* configured = std::get_if<controller::TopicConfigured>(&record)) reconcile(configured->topic);
    if (const auto* deleted = std::get_if<controller::TopicDeleted>(&record)) reconcile(deleted->name);
  }
}

void Replicas::follow_all() {
  std::set<std::string> names;
  for (const auto& [name, topic] : topics_) names.insert(name);
  for (const auto& [name, topic] : metadata_.topics()) names.insert(name);
  for (const std::string& name : names) reconcile(name);
}

void Replicas::reconcile(const std::string& name) {
  const controller::TopicInfo* topic = metadata_.find_topic(name);
  if (const auto old = topics_.find(name); old != topics_.end() && (topic == nullptr || topic->id != old->second.id)) {
    topics_by_id_.erase(old->second.id);
    const auto gone = topics_.extract(old);
    for (auto& partition : gone.mapped().partitions) remove_replica(partition);
  }
  if (topic == nullptr) return;
  Topic& held = topics_[name];
  held.id = topic->id;
  held.config = controller::TopicConfig::from(topic->config);
  held.partitions.resize(topic->partitions.size());
  topics_by_id_[held.id] = &held;
  for (int32_t index = 0; index < std::ssize(held.partitions); ++index) reconcile(held, *topic, index);
}

void Replicas::reconcile(PartitionKey key) {
  const controller::TopicInfo* topic = metadata_.find_topic(key.topic);
  if (topic != nullptr) reconcile(*topics_by_id_.at(key.topic), *topic, key.index);
}

void Replicas::reconcile(Topic& held, const controller::TopicInfo& topic, int32_t index) {
  const controller::PartitionInfo& info = topic.partitions[index];
  std::shared_ptr<Partition>& partition = held.partitions[index];
  if (!has(info.replicas, host_.self)) return remove_replica(partition);
  if (closing_ || departing_.contains({topic.id, index}) || still_listed_.contains({topic.id, index})) return;
  controller::TopicConfig config = held.config;
  config.min_insync_replicas = controller::min_in_sync(topic.config, info.factor());
  if (!partition) partition = open_replica(topic, index, config);
  partition->update(info, config);
}

std::shared_ptr<Partition> Replicas::open_replica(const controller::TopicInfo& topic, int32_t index,
                                                  const controller::TopicConfig& config) {
  const PartitionKey key{topic.id, index};
  const controller::PartitionInfo& info = topic.partitions[index];
  const std::string folder = log_folder(data_folder_, topic, index);
  const auto found = found_.extract(key);
  if (!found) return std::make_shared<Partition>(host_, key, Log(host_.disk, folder, config), info);
  base::Result<Log>& log = found.mapped().log;
  if (!log) {
    base::log_error("{}. {}", log.error().message,
                    info.replicas.size() > 1
                        ? "This replica is to be refilled from another"
                        : fmt::format("There is no other replica. `{}` keeps what is left of it",
                                      base::waltide_command("cluster accept-loss {}", host_.self.value)));
    return std::make_shared<Partition>(host_, key, Log(host_.disk, folder, config), info,
                                       Partition::Health::kWithdrawn);
  }
  // If the marker stays, the next start only reports this replica as torn once more.
  if (found.mapped().torn) std::ignore = clear_torn_marker(host_.disk, folder);
  auto partition = std::make_shared<Partition>(host_, key, *std::move(log), info);
  if (partition->replicated() && lost_first_segment(host_.disk, partition->log())) {
    partition->suspect(damaged_log(folder + "/", "its oldest segment is missing").error());
  }
  return partition;
}

void Replicas::remove_replica(std::shared_ptr<Partition>& partition) {
  if (!partition) return;
  const PartitionKey key = partition->key();
  departing_.insert(key);
  if (host_.clustered) still_listed_.insert(key);
  std::exchange(partition, nullptr)->destroy([this, key] {
    departing_.erase(key);
    reconcile(key);
  });
}

void Replicas::unlisted(const std::set<PartitionKey>& keys) {
  for (const PartitionKey key : keys) {
    if (still_listed_.erase(key) > 0) reconcile(key);
  }
}

Partition* Replicas::find(PartitionKey key) {
  const auto found = topics_by_id_.find(key.topic);
  if (found == topics_by_id_.end() || key.index < 0 || key.index >= std::ssize(found->second->partitions))
    return nullptr;
  return found->second->partitions[key.index].get();
}

Partition* Replicas::find(std::string_view topic, int32_t index) {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? nullptr : find({found->second.id, index});
}

Answer<Partition*> Replicas::leader_of(std::string_view topic, int32_t index, LeaderEpoch clients_epoch) {
  const auto found = topics_.find(topic);
  if (found == topics_.end() || index < 0 || index >= std::ssize(found->second.partitions)) {
    return reject(ErrorCode::kUnknownTopicOrPartition, "There is no such topic or partition. Create it first.");
  }
  Partition* partition = found->second.partitions[index].get();
  if (partition == nullptr) return reject(ErrorCode::kNotLeaderOrFollower, "This broker has no replica of it.");
  if (Answer<> leads = partition->check_leader(clients_epoch); !leads) return std::unexpected(leads.error());
  return partition;
}

Partition* Replicas::first_from(PartitionKey key) {
  for (auto topic = topics_by_id_.lower_bound(key.topic); topic != topics_by_id_.end(); ++topic) {
    const auto& partitions = topic->second->partitions;
    for (size_t index = topic->first == key.topic ? key.index : 0; index < partitions.size(); ++index) {
      if (partitions[index]) return partitions[index].get();
    }
  }
  return nullptr;
}

void Replicas::for_each(const std::function<void(Partition&)>& visit) {
  for (const auto& [name, topic] : topics_) {
    for (const auto& partition : topic.partitions) {
      if (partition) visit(*partition);
    }
  }
}

void Replicas::maintain() {
  // Each may write a checkpoint, and tens of thousands of those at once would hold up the producers' syncs.
  constexpr int kPartitionsPerRound = 1000;
  for (int count = 0; count < kPartitionsPerRound; ++count) {
    Partition* partition = first_from(next_maintained_);
    next_maintained_ =
        partition == nullptr ? PartitionKey() : PartitionKey{partition->key().topic, partition->key().index + 1};
    if (partition == nullptr) return;
    partition->maintain();
  }
}

void Replicas::close(const base::Scheduler::Task& done) {
  closing_ = true;
  const auto open = std::make_shared<size_t>(1);
  const auto closed_one = [open, done] {
    if (--*open == 0) done();
  };
  for_each([&](Partition& partition) {
    ++*open;
    partition.close(closed_one);
  });
  closed_one();
}

}  // namespace broker
