#pragma once

#include <span>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "stream/rdkafka/types.h"

namespace stream {

struct NewTopic {
  std::string name;
  int32_t partitions = -1;  ///< -1 for the cluster's default, here and below.
  int32_t replicas = -1;
  Settings config;
};

struct TopicInfo {
  int32_t partitions = 0;
  int32_t replicas = 0;
};

/// Asks a cluster about its topics and changes them. Each call blocks for up to the timeout. Thread-safe.
class Admin {
 public:
  static base::Result<Admin> connect(const Cluster& cluster, base::Millis timeout = base::Seconds(5));

  base::Result<std::string> cluster_id() const;
  base::Result<std::map<std::string, TopicInfo>> topics() const;

  /// Creates those that do not exist yet, and says how many that was.
  base::Result<size_t> create_topics(std::span<const NewTopic> topics) const;

  /// The settings that each of these topics has of its own.
  base::Result<std::map<std::string, Settings>> topic_settings(std::span<const std::string> topics) const;
  /// Replaces all of a topic's own settings.
  base::Result<> set_topic_settings(const std::string& topic, const Settings& settings) const;

  /// For each partition and time, the first offset at or after it, or the end if there is none. A time is in Unix
  /// milliseconds, or is kEarliest or kLatest.
  base::Result<Offsets> offsets_at(const Offsets& times) const;
  base::Result<int64_t> offset_at(const TopicPartition& partition, int64_t time) const;

  base::Result<> delete_records_before(const TopicPartition& partition, int64_t offset) const;

  /// The ids of a consumer group's members. A static member's starts with its instance name and a hyphen.
  base::Result<std::vector<std::string>> group_members(const std::string& group) const;

 private:
  Admin(Owned<rd_kafka_s> client, base::Millis timeout)
      : client_(std::move(client)), timeout_ms_(static_cast<int>(timeout.count())) {}

  Owned<rd_kafka_s> client_;
  int timeout_ms_;
};

}  // namespace stream
