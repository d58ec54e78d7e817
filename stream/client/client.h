#pragma once

#include <memory>
#include <span>

#include "stream/client/producer.h"
#include "stream/client/topic_cache.h"

namespace stream {

/// The log client. A process has one, which its sources, sinks, status and console share. A Client is a handle to it,
/// and cheap to copy. Calls block for up to the handle's timeout, and wait out a change of leader within that time.
/// Thread-safe.
class Client {
 public:
  static constexpr base::Seconds kDefaultTimeout{5};
  using Visit = std::function<base::Result<>(const Message&)>;

  /// See instance().
  explicit Client(std::shared_ptr<Backend> backend, std::string instance = {});

  /// Another handle to the same client.
  [[nodiscard]] Client with_timeout(base::Millis timeout) const;

  /// If it is not empty, group members are static under this name, so a restarted process gets its partitions back at
  /// once. Only one process at a time may use a name.
  [[nodiscard]] const std::string& instance() const;

  // The cluster.

  base::Result<std::string> cluster_id() const;
  base::Result<Metadata> metadata() const;
  /// One broker's settings. Empty if it refuses to tell them.
  base::Result<Settings> broker_settings(int32_t broker) const;
  /// The largest record that this client writes, which is also the limit that it gives to new topics.
  base::Result<int64_t> record_limit() const;

  // Topics.

  base::Result<std::map<std::string, TopicInfo>> topics() const;
  /// This is cheap however many topics there are.
  base::Result<bool> has_topic(const std::string& topic) const;
  /// Creates those that do not exist yet, and says how many that was.
  base::Result<size_t> create_topics(std::span<const NewTopic> topics) const;
  base::Result<> delete_topic(const std::string& topic) const;
  /// `partitions` is how many it is to have in all.
  base::Result<> grow_topic(const std::string& topic, int32_t partitions) const;
  /// The settings that each of these topics has of its own.
  base::Result<std::map<std::string, Settings>> topic_settings(std::span<const std::string> topics) const;
  /// Replaces all of a topic's own settings.
  base::Result<> set_topic_settings(const std::string& topic, const Settings& settings) const;

  // Reading.

  /// For each partition and time, the first offset at or after it, or the end if there is none. A time is in Unix
  /// milliseconds, or is kEarliest or kLatest.
  base::Result<Offsets> offsets_at(const Offsets& times) const;
  base::Result<int64_t> offset_at(const TopicPartition& partition, int64_t time) const;

  /// Reads these partitions, outside any group. A start may be kEarliest or kLatest.
  base::Result<std::unique_ptr<Reader>> read(Offsets starts, ReadOptions options = {}) const;
  /// The reader's next record, where `partition` is known to have one at `offset`. The reader has no `at_end`.
  base::Result<Message> await_record(Reader& reader, const TopicPartition& partition, int64_t offset) const;
  /// Visits the records from `starts` up to, and not including, `ends`, each partition's in order. There may be holes,
  /// as compaction and transactions leave. It is a permanent error if retention removes a record before it is read.
  /// With `read_committed` it leaves out aborted records, and ends a partition at a transaction that is still open.
  base::Result<> scan(const Offsets& starts, const Offsets& ends, const Visit& visit,
                      bool read_committed = false) const;
  /// Reads a small topic of one partition from its start, through a TopicCache.
  base::Result<std::unique_ptr<Reader>> follow(const std::string& topic, TopicCache::Keep keep,
                                               OnReady on_ready = {}) const;

  // Writing.

  base::Result<std::unique_ptr<Producer>> produce(Producer::OnDelivery on_delivery = {}, OnReady on_ready = {}) const;
  /// Writes one or more records to one partition, and waits until they are durable. Gives the offset of the last.
  base::Result<int64_t> append(const std::string& topic, std::span<const schemas::Record> records) const;
  base::Result<> delete_records_before(const TopicPartition& partition, int64_t offset) const;

  // Consumer groups.

  base::Result<std::unique_ptr<GroupMember>> join(GroupOptions options) const;
  /// By name. Fails, and gives no partial list, if a broker does not answer. Groups that are not of consumers, such
  /// as Kafka Connect's, are left out.
  base::Result<std::vector<GroupSummary>> list_groups() const;
  /// Its members are in order of their ids. A group that does not exist is Dead.
  base::Result<GroupDescription> describe_group(const std::string& group) const;
  /// All of a group's offsets.
  base::Result<Commits> committed(const std::string& group) const;
  /// Commits these offsets for a group that has no members, and creates it if need be.
  base::Result<> set_group_offsets(const std::string& group, const Offsets& offsets) const;
  /// Deletes a group that has no members, with its offsets.
  base::Result<> delete_group(const std::string& group) const;

 private:
  struct Shared;

  [[nodiscard]] Backend& backend() const;
  /// A very large record is slow to come, so waiting for it goes on while the brokers say that they have it, up to some
  /// minutes after `since`.
  base::Result<> check_still_coming(const TopicPartition& partition, int64_t offset, base::Instant since) const;

  std::shared_ptr<Shared> shared_;
  base::Millis timeout_ = kDefaultTimeout;
};

}  // namespace stream
