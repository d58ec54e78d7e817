#include "stream/rdkafka/rdkafka_member.h"

#include <cstring>

#include "base/assert.h"

namespace stream::rdkafka {
namespace {

/// How long a member that is leaving waits for the coordinator to hear of it.
constexpr base::Millis kLeaveTimeout{2000};

base::Result<> outcome(rd_kafka_error_t* error, std::string_view action) {
  if (error == nullptr) return {};
  const rd_kafka_resp_err_t code = rd_kafka_error_code(error);
  rd_kafka_error_destroy(error);
  return failure(code, action);
}

base::Result<> first_error(rd_kafka_resp_err_t code, const rd_kafka_topic_partition_list_t* list,
                           std::string_view action) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(code, action);
  if (list == nullptr) return {};
  for (const auto& entry : entries(*list)) {
    if (entry.err != RD_KAFKA_RESP_ERR_NO_ERROR) return failure(entry.err, action);
  }
  return {};
}

PartitionList commit_list(const Commits& commits) {
  PartitionList list = make_list();
  for (const auto& [place, committed] : commits) {
    auto* entry = rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition);
    entry->offset = committed.offset;
    entry->metadata = ::strdup(committed.metadata.c_str());  // The list frees it.
    entry->metadata_size = std::strlen(static_cast<char*>(entry->metadata));
  }
  return list;
}

bool is_eager(rd_kafka_t* client) {
  // It is null once the consumer has closed, and a last rebalance can be served after that.
  const char* const protocol = rd_kafka_rebalance_protocol(client);
  return protocol == nullptr || std::string_view(protocol) == "EAGER";
}

Settings member_settings(const GroupOptions& options, const std::string& instance) {
  Settings settings = {
      {"group.id", options.group},
      {"partition.assignment.strategy", options.assignor == Assignor::kRoundRobin ? "roundrobin"
                                        : options.assignor == Assignor::kRange    ? "range,roundrobin"
                                                                                  : "cooperative-sticky"},
      {"session.timeout.ms", std::to_string(GroupOptions::kSessionTimeout.count())},
      {"heartbeat.interval.ms",
       std::to_string(GroupOptions::kSessionTimeout.count() / GroupOptions::kHeartbeatsPerSession)},
      {"fetch.wait.max.ms", "100"},
      {"queued.max.messages.kbytes", "8192"},
      {"enable.partition.eof", options.reading.at_end ? "true" : "false"},
      {"isolation.level", options.reading.read_committed ? "read_committed" : "read_uncommitted"},
  };
  if (options.topics_may_grow)
    settings["topic.metadata.refresh.interval.ms"] = std::to_string(GroupOptions::kGrowthCheckInterval.count());
  if (!instance.empty()) settings["group.instance.id"] = instance;
  return settings;
}

class RdKafkaMember final : public GroupMember {
 public:
  explicit RdKafkaMember(GroupOptions options) : options_(std::move(options)), signal_(options_.reading.on_ready) {}

  ~RdKafkaMember() override {
    if (handle_) leave();
  }

  base::Result<> join(const Endpoint& endpoint, const std::string& instance) {
    WT_ASSIGN(handle_, make_handle(RD_KAFKA_CONSUMER, endpoint, member_settings(options_, instance),
                                   [this](rd_kafka_conf_t* conf) {
                                     rd_kafka_conf_set_opaque(conf, this);
                                     rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
                                   }));
    rd_kafka_poll_set_consumer(handle_.get());
    queue_.reset(rd_kafka_queue_get_consumer(handle_.get()));
    signal_when_ready(queue_.get(), &signal_);
    const PartitionList list = make_list();
    for (const std::string& topic : options_.topics) {
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
    }
    return first_error(rd_kafka_subscribe(handle_.get(), list.get()), nullptr, "join group " + options_.group);
  }

  base::Result<Message> poll(base::Millis timeout) override {
    bool interrupted = false;
    for (const base::Instant deadline = base::now() + timeout;;) {
      signal_.clear();
      const Owned<rd_kafka_message_t> message(rd_kafka_consumer_poll(handle_.get(), 0));
      if (error_) return base::Failure(*error_);
      if (!message) {
        // A call that serves a callback may end with more in the queue, which would then never raise the signal.
        if (rd_kafka_queue_length(queue_.get()) > 0) continue;
        if (interrupted || !signal_.wait_until(deadline)) return Message();
      } else if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
        return Message(copy_records({&message, 1}), 0);
      } else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        options_.reading.at_end(partition_of(*message), message->offset);
        interrupted = true;
      } else if (is_out_of_range(*message) && options_.reading.out_of_range) {
        options_.reading.out_of_range(partition_of(*message));
      } else if (message->err == RD_KAFKA_RESP_ERR__FATAL) {
        // The handle never joins again, as after another process has taken a static member's place.
        char reason[256] = "";
        rd_kafka_fatal_error(handle_.get(), reason, sizeof reason);
        error_ = base::fail("lost its place in group {}: {}", options_.group, reason).error();
      } else {
        return read_failure(*message);
      }
    }
  }

  [[nodiscard]] bool joined() const override { return joined_; }

  base::Result<> pause(const TopicPartition& partition) override {
    const PartitionList list = make_list({{partition, 0}});
    return first_error(rd_kafka_pause_partitions(handle_.get(), list.get()), list.get(), "pause " + partition.topic);
  }

  base::Result<> resume(const TopicPartition& partition) override {
    const PartitionList list = make_list({{partition, 0}});
    return first_error(rd_kafka_resume_partitions(handle_.get(), list.get()), list.get(), "resume " + partition.topic);
  }

  base::Result<> commit(const Commits& commits, base::Millis timeout) override {
    if (commits.empty()) return {};
    ReadySignal answered;
    const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(handle_.get()));
    // Without a queue of its own, the call would block for as long as the coordinator is away.
    const auto ignore = [](rd_kafka_t*, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t*, void*) {};
    signal_when_ready(queue.get(), &answered);
    const auto code = rd_kafka_commit_queue(handle_.get(), commit_list(commits).get(), queue.get(), ignore, nullptr);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) answered.wait_until(base::now() + timeout);
    signal_when_ready(queue.get(), nullptr);
    WT_TRY(first_error(code, nullptr, commit_action()));
    const Owned<rd_kafka_event_t> reply(rd_kafka_queue_poll(queue.get(), 0));
    if (!reply) return failure(RD_KAFKA_RESP_ERR__TIMED_OUT, commit_action());
    return first_error(rd_kafka_event_error(reply.get()), rd_kafka_event_topic_partition_list(reply.get()),
                       commit_action());
  }

  base::Result<> start_commit(const Commits& commits) override {
    WT_ASSERT(!commit_running_);
    WT_TRY(first_error(rd_kafka_commit_queue(handle_.get(), commit_list(commits).get(), queue_.get(), on_commit, this),
                       nullptr, commit_action()));
    commit_running_ = true;
    return {};
  }

  [[nodiscard]] bool commit_running() const override { return commit_running_; }

  std::optional<base::Result<>> take_commit_outcome() override { return std::exchange(commit_outcome_, std::nullopt); }

  base::Result<Commits> committed(std::span<const TopicPartition> partitions, base::Millis timeout) override {
    Commits found;
    for (size_t at = 0; at < partitions.size(); at += kPartitionsPerLookUp) {
      const PartitionList list = make_list();
      for (const TopicPartition& place :
           partitions.subspan(at, std::min(kPartitionsPerLookUp, partitions.size() - at))) {
        rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition);
      }
      WT_TRY(first_error(rd_kafka_committed(handle_.get(), list.get(), milliseconds_of(timeout)), list.get(),
                         "read the offsets of group " + options_.group));
      found.merge(commits_in(*list));
    }
    return found;
  }

 private:
  static void on_rebalance(rd_kafka_t* /*handle*/, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t* list,
                           void* opaque) {
    RdKafkaMember& self = *static_cast<RdKafkaMember*>(opaque);
    std::vector<TopicPartition> partitions;
    for (const auto& entry : entries(*list)) partitions.push_back({entry.topic, entry.partition});
    const base::Result<> result =
        code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? self.assign(partitions) : self.revoke(partitions, *list);
    if (!result && !self.error_) self.error_ = result.error();
  }

  static void on_commit(rd_kafka_t* /*handle*/, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t* list,
                        void* opaque) {
    RdKafkaMember& self = *static_cast<RdKafkaMember*>(opaque);
    self.commit_running_ = false;
    self.commit_outcome_ = first_error(code, list, self.commit_action());
  }

  [[nodiscard]] std::string commit_action() const { return "commit offsets of group " + options_.group; }

  base::Result<> assign(std::span<const TopicPartition> partitions) {
    const base::Result<Offsets> starts = partitions.empty() || leaving_ ? Offsets() : options_.assigned(partitions);
    joined_ = true;
    lacks_assignor_state_ = false;
    // librdkafka must be given every partition, and waits for this call even when there is none.
    Offsets all = starts.value_or(Offsets());
    Offsets unread;
    for (const TopicPartition& partition : partitions) {
      if (all.try_emplace(partition, kLatest).second) unread[partition] = 0;
    }
    const PartitionList list = make_list(all);
    const std::string action = "take partitions in group " + options_.group;
    WT_TRY(is_eager(handle_.get()) ? first_error(rd_kafka_assign(handle_.get(), list.get()), nullptr, action)
                                   : outcome(rd_kafka_incremental_assign(handle_.get(), list.get()), action));
    if (!unread.empty()) rd_kafka_pause_partitions(handle_.get(), make_list(unread).get());
    if (!starts) return base::Failure(starts.error());
    return {};
  }

  base::Result<> revoke(std::span<const TopicPartition> partitions, rd_kafka_topic_partition_list_t& list) {
    const bool lost = rd_kafka_assignment_lost(handle_.get()) != 0;
    if (lost || is_eager(handle_.get())) joined_ = false;
    if (!leaving_) options_.revoked(partitions, lost);
    // A pause would outlast the assignment.
    rd_kafka_resume_partitions(handle_.get(), &list);
    const std::string action = "give up partitions in group " + options_.group;
    return is_eager(handle_.get()) ? first_error(rd_kafka_assign(handle_.get(), nullptr), nullptr, action)
                                   : outcome(rd_kafka_incremental_unassign(handle_.get(), &list), action);
  }

  /// librdkafka 2.0.2 aborts the process if a cooperative member is destroyed between its first join and its first
  /// assignment. That is mostly a moment, so this lets it pass.
  bool can_be_destroyed() {
    constexpr base::Millis kFirstAssignmentTimeout{300};
    if (options_.assignor != Assignor::kCooperativeSticky) return true;
    for (const base::Instant deadline = base::now() + kFirstAssignmentTimeout;
         lacks_assignor_state_ && base::now() < deadline;) {
      const Owned<rd_kafka_message_t> dropped(rd_kafka_consumer_poll(handle_.get(), 2));
    }
    const char* protocol = lacks_assignor_state_ ? rd_kafka_rebalance_protocol(handle_.get()) : nullptr;
    return protocol == nullptr || std::string_view(protocol) != "COOPERATIVE";
  }

  void leave() {
    leaving_ = true;
    signal_when_ready(queue_.get(), nullptr);
    const bool destroy = can_be_destroyed();
    queue_.reset();
    // The blocking close waits a whole session for a coordinator that is away.
    {
      const Owned<rd_kafka_queue_t> closing(rd_kafka_queue_new(handle_.get()));
      const bool started = outcome(rd_kafka_consumer_close_queue(handle_.get(), closing.get()), "leave").has_value();
      const base::Instant deadline = base::now() + kLeaveTimeout;
      while (started && rd_kafka_consumer_closed(handle_.get()) == 0 && base::now() < deadline) {
        const Owned<rd_kafka_message_t> dropped(rd_kafka_consume_queue(closing.get(), 2));
      }
    }
    rd_kafka_t* closed = handle_.release();
    if (destroy) rd_kafka_destroy_flags(closed, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  }

  const GroupOptions options_;
  ReadySignal signal_;
  std::optional<base::Error> error_;
  bool joined_ = false;
  bool lacks_assignor_state_ = true;  ///< Until the first assignment.
  bool leaving_ = false;
  bool commit_running_ = false;
  std::optional<base::Result<>> commit_outcome_;
  Owned<rd_kafka_t> handle_;
  Owned<rd_kafka_queue_t> queue_;
};

}  // namespace

base::Result<std::unique_ptr<GroupMember>> join_group(const Endpoint& endpoint, GroupOptions options,
                                                      const std::string& instance) {
  auto member = std::make_unique<RdKafkaMember>(std::move(options));
  WT_TRY(member->join(endpoint, instance));
  return member;
}

}  // namespace stream::rdkafka
