#include "tests/sim/pipeline/memory_log.h"

#include <algorithm>
#include <source_location>

namespace sim::pipeline {

using base::Millis;
using base::Result;
using stream::Commits;
using stream::Message;
using stream::Offsets;
using stream::TopicPartition;

class MemoryLog::Reader final : public stream::Reader {
 public:
  Reader(MemoryLog& log, stream::ReadOptions options)
      : log_(log),
        options_(std::move(options)),
        lag_(log.world_.between(Micros(0), log.world_.chance(0.1) ? Micros(300'000) : Micros(2'000))),
        signal_(std::make_shared<stream::ReadySignal>(options_.on_ready)) {
    log_.readers_.push_back(this);
  }

  ~Reader() override {
    signal_->detach();
    log_.readers_.remove(this);
  }

  void add(const Offsets& starts) {
    for (const auto& [partition, offset] : starts) {
      positions_[partition] = offset;
      tell_of(partition);
    }
  }

  Offsets::node_type remove(const TopicPartition& partition) { return positions_.extract(partition); }
  [[nodiscard]] const std::shared_ptr<stream::ReadySignal>& signal() const { return signal_; }

  void tell_of(const TopicPartition& partition) {
    if (positions_.contains(partition)) log_.world_.after(lag_, [signal = signal_] { signal->raise(); });
  }

  /// It never lets another thread run without a timeout, since a TopicCache calls it under a lock.
  Result<Message> next(Millis timeout) override {
    if (timeout > Millis() && log_.world_.chance(0.1)) WT_TRY(log_.world_.travel());
    for (const base::Instant deadline = base::now() + timeout;;) {
      signal_->clear();
      Message message = take();
      if (message || !signal_->wait_until(deadline)) return message;
    }
  }

  Message take() {
    std::vector<std::pair<int64_t*, const Message*>> arrived;
    for (auto& [partition, offset] : positions_) {
      const std::vector<Entry>& entries = log_.topics_.at(partition.topic).partitions.at(partition.partition);
      if (offset < std::ssize(entries) && entries[offset].appended_at + lag_ <= base::now()) {
        arrived.emplace_back(&offset, &entries[offset].message);
      }
    }
    if (arrived.empty()) return {};
    const auto [offset, message] = arrived[log_.world_.between(0, std::ssize(arrived) - 1)];
    ++*offset;
    return *message;
  }

 private:
  MemoryLog& log_;
  const stream::ReadOptions options_;
  const Micros lag_;
  const std::shared_ptr<stream::ReadySignal> signal_;
  Offsets positions_;
};

class MemoryLog::Sender final : public stream::BatchSender {
 public:
  Sender(MemoryLog& log, stream::OnReady on_ready)
      : log_(log), inbox_(new Inbox{stream::ReadySignal(std::move(on_ready))}) {}

  ~Sender() override { inbox_->signal.detach(); }

  void send(std::vector<Batch> batches) override {
    World& world = log_.world_;
    for (Batch& batch : batches) {
      if (world.process() && world.process()->has_crashed) return;
      const bool is_held_up = world.has_faults() && world.chance(0.003);
      const Micros delay = world.between(Micros(100), is_held_up          ? base::Seconds(14)
                                                      : world.chance(0.2) ? Micros(60'000)
                                                                          : Micros(3'000));
      world.after(delay, [&log = log_, weak = std::weak_ptr(inbox_), batch = std::move(batch)] {
        const std::shared_ptr<Inbox> inbox = weak.lock();
        if (!inbox && log.world_.chance(0.5)) return;
        if (!inbox) log.world_.count("writes that outlived their producer");
        const int64_t offset = log.append(batch);
        if (!inbox) return;
        inbox->acknowledged.push_back({batch.context, offset, static_cast<size_t>(batch.records.count())});
        inbox->signal.raise();
      });
    }
  }

  Result<> poll(Millis timeout, std::vector<Acknowledgement>& acknowledged) override {
    World& world = log_.world_;
    if (!inbox_->acknowledged.empty() || timeout > Millis() || world.chance(0.05)) WT_TRY(world.travel());
    if (inbox_->acknowledged.empty()) {
      inbox_->signal.clear();
      // In steps, so that a process that has crashed meanwhile finds out.
      inbox_->signal.wait_until(base::now() + std::min(timeout, Millis(200)));
    }
    inbox_->signal.clear();
    acknowledged = std::exchange(inbox_->acknowledged, {});
    return {};
  }

 private:
  struct Inbox {
    stream::ReadySignal signal;
    std::vector<Acknowledgement> acknowledged;
  };

  MemoryLog& log_;
  const std::shared_ptr<Inbox> inbox_;
};

class MemoryLog::Member final : public stream::GroupMember {
 public:
  Member(MemoryLog& log, stream::GroupOptions options)
      : log_(log), options_(std::move(options)), reader_(log, options_.reading) {
    member_ = std::make_shared<MemoryGroups::Member>(
        MemoryGroups::Member{options_.group, log.world_.process(), options_.assignor});
    for (const std::string& topic : options_.topics)
      member_->topics[topic] = static_cast<int32_t>(log.topics_.at(topic).partitions.size());
    member_->tell = [inbox = inbox_, signal = reader_.signal()](MemoryGroups::Event event) {
      inbox->events.push_back(std::move(event));
      signal->raise();
    };
    rejoin();
  }

  ~Member() override {
    if (!member_->process->has_crashed) log_.groups_.leave(member_);
  }

  /// Its callers give no timeout.
  Result<Message> poll(Millis /*timeout*/) override {
    reader_.signal()->clear();
    if (inbox_->commit_outcome) {
      commit_running_ = false;
      commit_outcome_ = std::exchange(inbox_->commit_outcome, std::nullopt);
    }
    while (!inbox_->events.empty()) {
      const MemoryGroups::Event event = std::move(inbox_->events.front());
      inbox_->events.pop_front();
      WT_TRY(handle(event));
    }
    return reader_.take();
  }

  [[nodiscard]] bool joined() const override { return joined_; }

  Result<> pause(const TopicPartition& partition) override {
    paused_.insert(reader_.remove(partition));
    return {};
  }

  Result<> resume(const TopicPartition& partition) override {
    if (const auto entry = paused_.extract(partition)) reader_.add({{partition, entry.mapped()}});
    return {};
  }

  Result<> commit(const Commits& commits, Millis /*timeout*/) override {
    // A commit does not overtake the one before it.
    log_.world_.block(base::Instant::max(), [this] { return !commit_running_ || inbox_->commit_outcome; });
    return log_.world_.call([&] { return log_.groups_.commit(member_, generation_, commits); });
  }

  Result<> start_commit(const Commits& commits) override {
    if (member_->process->has_crashed) return base::transient("the process has crashed");
    commit_running_ = true;
    log_.world_.after(log_.world_.between(Micros(100), Micros(20'000)),
                      [&groups = log_.groups_, member = member_, generation = generation_, commits, inbox = inbox_,
                       signal = reader_.signal()] {
                        inbox->commit_outcome = groups.commit(member, generation, commits);
                        signal->raise();
                      });
    return {};
  }

  [[nodiscard]] bool commit_running() const override { return commit_running_; }
  std::optional<Result<>> take_commit_outcome() override { return std::exchange(commit_outcome_, std::nullopt); }

  Result<Commits> committed(std::span<const TopicPartition> partitions, Millis /*timeout*/) override {
    return log_.world_.call([&]() -> Result<Commits> {
      Commits found = log_.groups_.committed(options_.group);
      std::erase_if(found, [&](const auto& entry) { return std::ranges::count(partitions, entry.first) == 0; });
      return found;
    });
  }

 private:
  struct Inbox {
    std::deque<MemoryGroups::Event> events;
    std::optional<Result<>> commit_outcome;
  };

  void rejoin() {
    if (!member_->process->has_crashed) log_.groups_.join(member_);
  }

  Result<> handle(const MemoryGroups::Event& event) {
    joined_ = event.kind == MemoryGroups::Event::Kind::kAssigned;
    if (joined_) {
      generation_ = event.generation;
      if (event.partitions.empty()) return {};
      WT_ASSIGN(const Offsets starts, options_.assigned(event.partitions));
      reader_.add(starts);
      return {};
    }
    options_.revoked(event.partitions, event.kind == MemoryGroups::Event::Kind::kLost);
    for (const TopicPartition& partition : event.partitions) {
      reader_.remove(partition);
      paused_.erase(partition);
    }
    rejoin();
    return {};
  }

  MemoryLog& log_;
  const stream::GroupOptions options_;
  Reader reader_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  MemoryGroups::MemberPointer member_;
  int64_t generation_ = -1;
  bool joined_ = false;
  Offsets paused_;
  bool commit_running_ = false;
  std::optional<Result<>> commit_outcome_;
};

class MemoryLog::Backend final : public stream::Backend {
 public:
  explicit Backend(MemoryLog& log) : log_(log) {}

  Result<int64_t> record_limit() override { return stream::kMaxRecordBytes; }

  Result<stream::Metadata> metadata(const std::optional<std::string>& /*topic*/, Millis /*timeout*/) override {
    return log_.world_.call([this]() -> Result<stream::Metadata> {
      stream::Metadata all;
      for (const auto& [name, topic] : log_.topics_) all.topics[name].assign(topic.partitions.size(), {1, {1}, {1}});
      return all;
    });
  }

  Result<size_t> create_topics(std::span<const stream::NewTopic> topics, Millis /*timeout*/) override {
    return log_.world_.call([&]() -> Result<size_t> {
      return std::ranges::count_if(topics, [this](const stream::NewTopic& topic) {
        return log_.topics_
            .try_emplace(topic.name, Topic{topic.config, std::vector<std::vector<Entry>>(topic.partitions)})
            .second;
      });
    });
  }

  Result<std::map<std::string, stream::Settings>> topic_settings(std::span<const std::string> topics,
                                                                 Millis /*timeout*/) override {
    std::map<std::string, stream::Settings> found;
    for (const std::string& topic : topics) found[topic] = log_.topics_.at(topic).settings;
    return found;
  }

  Result<Offsets> list_offsets(const Offsets& times, Millis /*timeout*/) override {
    return log_.world_.call([&]() -> Result<Offsets> {
      Offsets found;
      for (const auto& [partition, time] : times) {
        if (!log_.topics_.contains(partition.topic)) return base::transient("there is no topic {}", partition.topic);
        const std::vector<Entry>& entries = log_.topics_.at(partition.topic).partitions.at(partition.partition);
        const auto first = std::ranges::find_if(entries, [&time](const Entry& entry) {
          return time != stream::kLatest && entry.message.timestamp_ms() >= time;
        });
        found[partition] = first - entries.begin();
      }
      return found;
    });
  }

  Result<Commits> committed(const std::string& group, Millis /*timeout*/) override {
    return log_.world_.call([&]() -> Result<Commits> { return log_.groups_.committed(group); });
  }

  Result<std::unique_ptr<stream::Reader>> open_reader(const Offsets& starts, stream::ReadOptions options) override {
    auto reader = std::make_unique<Reader>(log_, std::move(options));
    reader->add(starts);
    return reader;
  }

  Result<std::unique_ptr<stream::BatchSender>> open_sender(stream::OnReady on_ready) override {
    return std::make_unique<Sender>(log_, std::move(on_ready));
  }

  Result<std::unique_ptr<stream::GroupMember>> join(stream::GroupOptions options,
                                                    const std::string& /*instance*/) override {
    WT_TRY(log_.world_.travel());
    return std::make_unique<Member>(log_, std::move(options));
  }

  // Only operators make these calls, or sources and sinks after a change of settings or a long run.
  Result<std::string> cluster_id(Millis /*timeout*/) override { return unexpected(); }
  Result<stream::Settings> broker_settings(int32_t /*broker*/, Millis /*timeout*/) override { return unexpected(); }
  Result<> delete_topic(const std::string& /*topic*/, Millis /*timeout*/) override { return unexpected(); }
  Result<> grow_topic(const std::string& /*topic*/, int32_t /*partitions*/, Millis /*timeout*/) override {
    return unexpected();
  }
  Result<> set_topic_settings(const std::string& /*topic*/, const stream::Settings& /*settings*/,
                              Millis /*timeout*/) override {
    return unexpected();
  }
  Result<> delete_records_before(const TopicPartition& /*partition*/, int64_t /*offset*/, Millis /*timeout*/) override {
    return unexpected();
  }
  Result<std::vector<stream::GroupSummary>> list_groups(Millis /*timeout*/) override { return unexpected(); }
  Result<stream::GroupDescription> describe_group(const std::string& /*group*/, Millis /*timeout*/) override {
    return unexpected();
  }
  Result<> set_group_offsets(const std::string& /*group*/, const Offsets& /*offsets*/, Millis /*timeout*/) override {
    return unexpected();
  }
  Result<> delete_group(const std::string& /*group*/, Millis /*timeout*/) override { return unexpected(); }

 private:
  [[nodiscard]] base::Failure unexpected(std::source_location caller = std::source_location::current()) const {
    log_.world_.violate(fmt::format("the pipeline called {} without cause", caller.function_name()));
    return base::fail("the log in memory has no such call");
  }

  MemoryLog& log_;
};

stream::Client MemoryLog::connect() { return stream::Client(std::make_shared<Backend>(*this)); }

int64_t MemoryLog::append(const stream::BatchSender::Batch& batch) {
  const auto& [topic, partition] = batch.partition;
  std::vector<Entry>& entries = topics_.at(topic).partitions.at(partition);
  const int64_t first = std::ssize(entries);
  base::ByteReader records(batch.records.records());
  for (broker::Record record; !records.rest().empty() && broker::read_record(records, {}, record);) {
    entries.push_back({Message::copy_of({partition, std::ssize(entries), world_.unix_ms(), record.key, record.value,
                                         record.headers, topic}),
                       world_.now()});
  }
  for (Reader* reader : readers_) reader->tell_of(batch.partition);
  return first;
}

}  // namespace sim::pipeline
