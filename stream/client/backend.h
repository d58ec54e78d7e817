#pragma once

#include <memory>
#include <span>
#include <vector>

#include "broker/log/batch.h"
#include "stream/client/group_member.h"
#include "stream/client/reader.h"

namespace stream {

/// Writes record batches as one idempotent producer, and retries each until it is durable or refused. The caller sends
/// a partition's next batch only once the last is acknowledged. Destruction drops what is unsent. For one thread.
class BatchSender {
 public:
  struct Batch {
    TopicPartition partition;
    broker::BatchBuilder records;
    void* context = nullptr;  ///< Stands for its partition, and comes back in its acknowledgements.
  };
  /// The next `count` records of a batch are durable, from `offset` on.
  struct Acknowledgement {
    void* context = nullptr;
    int64_t offset = 0;
    size_t count = 0;
  };

  virtual ~BatchSender() = default;

  virtual void send(std::vector<Batch> batches) = 0;
  /// Appends what has been acknowledged, waiting up to `timeout` for the first. Fails once any batch has.
  virtual base::Result<> poll(base::Millis timeout, std::vector<Acknowledgement>& acknowledged) = 0;
};

/// One way of reaching a cluster: native/ or rdkafka/. Client describes each call, and is what the rest of the program
/// uses. A call blocks for up to its timeout. What it opens keeps it alive. Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual base::Result<std::string> cluster_id(base::Millis timeout) = 0;
  /// Of one topic, which is left out if it does not exist, or else of all.
  virtual base::Result<Metadata> metadata(const std::optional<std::string>& topic, base::Millis timeout) = 0;
  virtual base::Result<Settings> broker_settings(int32_t broker, base::Millis timeout) = 0;
  virtual base::Result<int64_t> record_limit() = 0;

  virtual base::Result<size_t> create_topics(std::span<const NewTopic> topics, base::Millis timeout) = 0;
  virtual base::Result<> delete_topic(const std::string& topic, base::Millis timeout) = 0;
  virtual base::Result<> grow_topic(const std::string& topic, int32_t partitions, base::Millis timeout) = 0;
  virtual base::Result<std::map<std::string, Settings>> topic_settings(std::span<const std::string> topics,
                                                                       base::Millis timeout) = 0;
  virtual base::Result<> set_topic_settings(const std::string& topic, const Settings& settings,
                                            base::Millis timeout) = 0;
  /// Gives a negative offset where no record is at or after the time.
  virtual base::Result<Offsets> list_offsets(const Offsets& times, base::Millis timeout) = 0;
  virtual base::Result<> delete_records_before(const TopicPartition& partition, int64_t offset,
                                               base::Millis timeout) = 0;

  virtual base::Result<std::vector<GroupSummary>> list_groups(base::Millis timeout) = 0;
  virtual base::Result<GroupDescription> describe_group(const std::string& group, base::Millis timeout) = 0;
  virtual base::Result<Commits> committed(const std::string& group, base::Millis timeout) = 0;
  virtual base::Result<> set_group_offsets(const std::string& group, const Offsets& offsets, base::Millis timeout) = 0;
  virtual base::Result<> delete_group(const std::string& group, base::Millis timeout) = 0;

  /// Each start is a real offset, and not kEarliest or kLatest.
  virtual base::Result<std::unique_ptr<Reader>> open_reader(const Offsets& starts, ReadOptions options) = 0;
  virtual base::Result<std::unique_ptr<BatchSender>> open_sender(OnReady on_ready) = 0;
  /// The member is static unless `instance` is empty.
  virtual base::Result<std::unique_ptr<GroupMember>> join(GroupOptions options, const std::string& instance) = 0;
};

}  // namespace stream
