#include "broker/replication/replicas.h"

#include <algorithm>
#include <set>

#include "base/assert.h"
#include "base/log.h"
#include "broker/log/recovery.h"

namespace broker {
namespace {

constexpr size_t kMaxNameBytesInFolder = 200;
constexpr char kIdSeparator = '@';

/// The id keeps a topic apart from an earlier one of the same name, whose files may still be there.
std::string folder_name(const controller::TopicInfo& topic, size_t index) {
  return fmt::format("{}-{}{}{}", topic.name.substr(0, kMaxNameBytesInFolder), index, kIdSeparator, topic.id.text());
}

}  // namespace

base::Result<> Replicas::recover() {
  WT_ASSIGN(const std::vector<std::string> names, host_.disk.list(folder_));
  std::set<std::string> unclaimed;
  for (const std::string& name : names) {
    if (name.contains(kIdSeparator)) unclaimed.insert(fmt::format("{}/{}", folder_, name));
  }
  if (!unclaimed.empty() && !metadata_.cluster_id()) {
    return base::fail("{} holds records, but the metadata that describes them is missing", folder_)
        .fix("restore the whole data folder from a backup, or remove it to start afresh");
  }
  for (const auto& [name, topic] : metadata_.topics()) {
    WT_TRY(reconcile(topic, [&](const std::string& folder, const controller::TopicConfig& config) -> base::Result<Log> {
      if (unclaimed.erase(folder) == 0) return Log(host_.disk, folder, config);
      return recover_log(host_.disk, folder, config, host_.scheduler.unix_ms());
    }));
  }
  for (const std::string& folder : unclaimed) {
    base::log_warn("Removing {}, which belongs to no topic", folder);
    WT_TRY(host_.disk.remove(folder));
  }
  return {};
}

void Replicas::follow(std::span<const controller::Record> records) {
  const auto refresh = [this](const std::string& name) {
    const controller::TopicInfo* topic = metadata_.find_topic(name);
    if (topic == nullptr) return;
    WT_ASSERT(reconcile(*topic, [this](const std::string& folder, const controller::TopicConfig& config) {
      return base::Result<Log>(Log(host_.disk, folder, config));
    }));
  };
  for (const controller::Record& record : records) {
    if (const auto* created = std::get_if<controller::TopicCreated>(&record)) refresh(created->topic.name);
    if (const auto* grown = std::get_if<controller::PartitionsAdded>(&record)) refresh(grown->topic);
    if (const auto* configured = std::get_if<controller::TopicConfigured>(&record)) refresh(configured->topic);
    if (const auto* deleted = std::get_if<controller::TopicDeleted>(&record)) {
      const auto gone = topics_.extract(deleted->name);
      if (gone.empty()) continue;
      for (const auto& partition : gone.mapped()) {
        if (partition) partition->destroy();
      }
    }
  }
}

base::Result<> Replicas::reconcile(const controller::TopicInfo& topic, const Opener& open) {
  const auto config = controller::TopicConfig::from(topic.config);
  std::vector<std::shared_ptr<Partition>>& held = topics_[topic.name];
  held.resize(topic.partitions.size());
  for (size_t index = 0; index < held.size(); ++index) {
    const controller::PartitionInfo& info = topic.partitions[index];
    if (held[index]) {
      held[index]->update(info, config);
    } else if (std::ranges::count(info.replicas, host_.self) > 0) {
      WT_ASSIGN(Log log, open(fmt::format("{}/{}", folder_, folder_name(topic, index)), config));
      held[index] = std::make_shared<Partition>(host_, std::move(log), info);
    }
  }
  return {};
}

Answer<Partition*> Replicas::leader_of(std::string_view topic, int32_t index, LeaderEpoch clients_epoch) {
  const auto found = topics_.find(topic);
  if (found == topics_.end() || index < 0 || index >= std::ssize(found->second)) {
    return reject(ErrorCode::kUnknownTopicOrPartition, "There is no such topic or partition. Create it first.");
  }
  Partition* partition = found->second[index].get();
  if (partition == nullptr) return reject(ErrorCode::kNotLeaderOrFollower, "This broker has no replica of it.");
  if (Answer<> leads = partition->check_leader(clients_epoch); !leads) return std::unexpected(leads.error());
  return partition;
}

void Replicas::maintain() {
  for (const auto& [name, partitions] : topics_) {
    for (const auto& partition : partitions) {
      if (partition) partition->maintain();
    }
  }
}

void Replicas::close(const base::Scheduler::Task& done) {
  const auto open = std::make_shared<size_t>(1);
  const auto closed_one = [open, done] {
    if (--*open == 0) done();
  };
  for (const auto& [name, partitions] : topics_) {
    for (const auto& partition : partitions) {
      if (!partition) continue;
      ++*open;
      partition->close(closed_one);
    }
  }
  closed_one();
}

}  // namespace broker
