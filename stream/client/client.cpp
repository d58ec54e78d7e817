#include "stream/client/client.h"

#include <algorithm>
#include <mutex>

#include "stream/client/errors.h"

namespace stream {
namespace {

using base::Result;

constexpr std::chrono::minutes kLargeRecordTimeout{3};
/// A broker forgets a producer that has been idle for long.
constexpr base::Seconds kKeepIdleProducer{60};
constexpr size_t kMostIdleProducers = 2;

}  // namespace

struct Client::Shared {
  struct IdleProducer {
    std::unique_ptr<Producer> producer;
    base::Instant since;
  };

  const std::shared_ptr<Backend> backend;
  const std::string instance;

  std::mutex mutex;
  std::map<std::string, std::weak_ptr<TopicCache>> caches;
  std::vector<IdleProducer> idle_producers;  ///< For append(). The last was used last.
};

Client::Client(std::shared_ptr<Backend> backend, std::string instance)
    : shared_(new Shared{std::move(backend), std::move(instance)}) {}

Client Client::with_timeout(base::Millis timeout) const {
  Client other = *this;
  other.timeout_ = timeout;
  return other;
}

Backend& Client::backend() const { return *shared_->backend; }

const std::string& Client::instance() const { return shared_->instance; }

Result<std::string> Client::cluster_id() const { return backend().cluster_id(timeout_); }

Result<Metadata> Client::metadata() const { return backend().metadata(std::nullopt, timeout_); }

Result<Settings> Client::broker_settings(int32_t broker) const { return backend().broker_settings(broker, timeout_); }

Result<int64_t> Client::record_limit() const { return backend().record_limit(); }

Result<std::map<std::string, TopicInfo>> Client::topics() const {
  WT_ASSIGN(const Metadata all, metadata());
  std::map<std::string, TopicInfo> found;
  for (const auto& [name, partitions] : all.topics) {
    found[name] = {static_cast<int32_t>(partitions.size()),
                   partitions.empty() ? 0 : static_cast<int32_t>(partitions.front().replicas.size())};
  }
  return found;
}

Result<bool> Client::has_topic(const std::string& topic) const {
  WT_ASSIGN(const Metadata found, backend().metadata(topic, timeout_));
  return found.topics.contains(topic);
}

Result<size_t> Client::create_topics(std::span<const NewTopic> topics) const {
  if (topics.empty()) return size_t{0};
  WT_ASSIGN(const size_t created, backend().create_topics(topics, timeout_));
  // A producer that knew an earlier topic of such a name would fail on it.
  std::vector<Shared::IdleProducer> outdated;
  if (const std::scoped_lock lock(shared_->mutex); created > 0) outdated.swap(shared_->idle_producers);
  return created;
}

Result<> Client::delete_topic(const std::string& topic) const { return backend().delete_topic(topic, timeout_); }

Result<> Client::grow_topic(const std::string& topic, int32_t partitions) const {
  return backend().grow_topic(topic, partitions, timeout_);
}

Result<std::map<std::string, Settings>> Client::topic_settings(std::span<const std::string> topics) const {
  if (topics.empty()) return std::map<std::string, Settings>();
  return backend().topic_settings(topics, timeout_);
}

Result<> Client::set_topic_settings(const std::string& topic, const Settings& settings) const {
  return backend().set_topic_settings(topic, settings, timeout_);
}

Result<Offsets> Client::offsets_at(const Offsets& times) const {
  if (times.empty()) return Offsets();
  WT_ASSIGN(Offsets found, backend().list_offsets(times, timeout_));
  Offsets past_the_end;
  for (const auto& [partition, offset] : found) {
    if (offset >= 0) continue;
    if (times.at(partition) < 0)
      return base::transient("cannot look up offsets: topic {} has no leader", partition.topic);
    past_the_end[partition] = kLatest;
  }
  WT_ASSIGN(Offsets ends, offsets_at(past_the_end));
  ends.merge(found);
  return ends;
}

Result<int64_t> Client::offset_at(const TopicPartition& partition, int64_t time) const {
  WT_ASSIGN(const Offsets found, offsets_at({{partition, time}}));
  return found.at(partition);
}

Result<std::unique_ptr<Reader>> Client::read(Offsets starts, ReadOptions options) const {
  Offsets symbolic;
  std::ranges::copy_if(starts, std::inserter(symbolic, symbolic.end()),
                       [](const auto& start) { return start.second < 0; });
  WT_ASSIGN(Offsets resolved, offsets_at(symbolic));
  resolved.merge(starts);
  return backend().open_reader(resolved, std::move(options));
}

Result<> Client::check_still_coming(const TopicPartition& partition, int64_t offset, base::Instant since) const {
  const bool brokers_have_it = with_timeout(timeout_ / 2).offset_at(partition, kLatest).value_or(0) > offset;
  if (brokers_have_it && base::now() - since < kLargeRecordTimeout) return {};
  return no_answer("read topic " + partition.topic);
}

Result<Message> Client::await_record(Reader& reader, const TopicPartition& partition, int64_t offset) const {
  for (std::optional<base::Instant> since;;) {
    Result<Message> message = reader.next(timeout_);
    if (!message || *message) return message;
    if (!since) since = base::now();
    WT_TRY(check_still_coming(partition, offset, *since));
  }
}

Result<> Client::scan(const Offsets& starts, const Offsets& ends, const Visit& visit, bool read_committed) const {
  Offsets next = starts;
  std::erase_if(next, [&](const auto& start) { return start.second >= ends.at(start.first); });
  if (next.empty()) return {};
  // A new leader's watermark can be behind its predecessor's for a moment, so an early end does not count.
  const auto reach = [&](const TopicPartition& partition, int64_t offset) {
    const auto found = next.find(partition);
    if (found == next.end()) return;
    found->second = offset;
    if (offset >= ends.at(partition)) next.erase(found);
  };
  const auto at_end = [&](const TopicPartition& partition, int64_t end) {
    read_committed ? void(next.erase(partition)) : reach(partition, end);
  };
  WT_ASSIGN(const auto reader, read(next, {.read_committed = read_committed, .at_end = at_end}));
  TopicPartition partition;
  for (base::Instant heard_at = base::now(), checked_at = heard_at; !next.empty();) {
    WT_ASSIGN(const Message message, reader->next(timeout_));
    if (message) {
      partition.topic = message.topic();
      partition.partition = message.partition();
      if (message.offset() < ends.at(partition)) WT_TRY(visit(message));
      reach(partition, message.offset() + 1);
      heard_at = checked_at = base::now();
    } else if (!next.empty() && base::now() - checked_at >= timeout_) {
      WT_TRY(check_still_coming(next.begin()->first, next.begin()->second, heard_at));
      checked_at = base::now();
    }
  }
  return {};
}

Result<std::unique_ptr<Reader>> Client::follow(const std::string& topic, TopicCache::Keep keep,
                                               OnReady on_ready) const {
  const auto known = [&] {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->caches[topic].lock();
  }();
  const int64_t cached_end = known ? known->end() : 0;
  WT_ASSIGN(const int64_t end, offset_at({topic, 0}, kLatest));
  const std::scoped_lock lock(shared_->mutex);
  std::shared_ptr<TopicCache> cache = shared_->caches[topic].lock();
  // A topic that ends before its copy does has been made anew.
  if (!cache || cache->has_failed() || (cache == known && end < cached_end)) {
    WT_ASSIGN(cache, TopicCache::open(backend(), topic, keep));
    shared_->caches[topic] = cache;
  }
  return cache->read(std::move(on_ready));
}

Result<std::unique_ptr<Producer>> Client::produce(Producer::OnDelivery on_delivery, OnReady on_ready) const {
  WT_ASSIGN(const int64_t limit, record_limit());
  WT_ASSIGN(auto sender, backend().open_sender(std::move(on_ready)));
  return std::make_unique<Producer>(std::move(sender), limit, std::move(on_delivery));
}

Result<int64_t> Client::append(const std::string& topic, std::span<const schemas::Record> records) const {
  Shared::IdleProducer borrowed;
  if (const std::scoped_lock lock(shared_->mutex); !shared_->idle_producers.empty()) {
    borrowed = std::move(shared_->idle_producers.back());
    shared_->idle_producers.pop_back();
  }
  if (!borrowed.producer || base::now() - borrowed.since > kKeepIdleProducer) {
    WT_ASSIGN(borrowed.producer, produce());
  }
  Producer& producer = *borrowed.producer;
  int64_t offset = -1;
  for (const schemas::Record& record : records) {
    // They arrive in order, so one is durable only after all before it.
    const bool is_last = &record == &records.back();
    WT_ASSIGN(const bool queued, is_last ? Result<bool>(false) : producer.send(producer.topic(topic), record, 0));
    if (queued) continue;
    WT_ASSIGN(offset, producer.send_and_wait(producer.topic(topic), record, timeout_));
  }
  borrowed.since = base::now();
  const std::scoped_lock lock(shared_->mutex);
  if (shared_->idle_producers.size() < kMostIdleProducers) shared_->idle_producers.push_back(std::move(borrowed));
  return offset;
}

Result<> Client::delete_records_before(const TopicPartition& partition, int64_t offset) const {
  return backend().delete_records_before(partition, offset, timeout_);
}

Result<std::unique_ptr<GroupMember>> Client::join(GroupOptions options) const {
  const std::string name = instance().empty() ? "" : instance() + options.instance_suffix;
  return backend().join(std::move(options), name);
}

Result<std::vector<GroupSummary>> Client::list_groups() const {
  WT_ASSIGN(std::vector<GroupSummary> groups, backend().list_groups(timeout_));
  std::ranges::sort(groups, {}, &GroupSummary::name);
  // Two brokers list a group while it moves from one to the other.
  const auto repeated = std::ranges::unique(groups, {}, &GroupSummary::name);
  groups.erase(repeated.begin(), repeated.end());
  return groups;
}

Result<GroupDescription> Client::describe_group(const std::string& group) const {
  WT_ASSIGN(GroupDescription description, backend().describe_group(group, timeout_));
  std::ranges::sort(description.members, {}, &MemberDescription::id);
  for (MemberDescription& member : description.members) {
    if (member.host.starts_with('/')) member.host.erase(0, 1);
    std::ranges::sort(member.assigned);
  }
  return description;
}

Result<Commits> Client::committed(const std::string& group) const { return backend().committed(group, timeout_); }

Result<> Client::set_group_offsets(const std::string& group, const Offsets& offsets) const {
  if (offsets.empty()) return {};
  return backend().set_group_offsets(group, offsets, timeout_);
}

Result<> Client::delete_group(const std::string& group) const { return backend().delete_group(group, timeout_); }

}  // namespace stream
