#include "stream/rdkafka/group.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "base/assert.h"
#include "base/text/text.h"
#include "stream/rdkafka/client.h"

namespace stream {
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

/// True if there was anything to read.
bool drain(int descriptor) {
  char bytes[256];
  bool any = false;
  while (::read(descriptor, bytes, sizeof bytes) > 0) any = true;
  return any;
}

}  // namespace

struct GroupCallbacks {
  static base::Result<> assign(rd_kafka_t* client, const Group& group, std::span<const TopicPartition> partitions) {
    base::Result<Offsets> starts =
        partitions.empty() || group.leaving_ ? Offsets() : group.listener_.assigned(partitions);
    // librdkafka waits for this call even when there is nothing to assign.
    const PartitionList list = make_list(starts.value_or(Offsets()));
    const std::string action = "take partitions in group " + group.name_;
    WT_TRY(is_eager(client) ? first_error(rd_kafka_assign(client, list.get()), nullptr, action)
                            : outcome(rd_kafka_incremental_assign(client, list.get()), action));
    if (!starts) return base::Failure(starts.error());
    return {};
  }

  static void rebalance(rd_kafka_t* client, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t* list,
                        void* opaque) {
    Group& group = *static_cast<Group*>(opaque);
    std::vector<TopicPartition> partitions;
    for (const auto& entry : entries(*list)) partitions.push_back({entry.topic, entry.partition});
    base::Result<> result;
    if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
      result = assign(client, group, partitions);
      group.joined_ = true;
      group.lacks_assignor_state_ = false;
    } else {
      const bool lost = rd_kafka_assignment_lost(client) != 0;
      if (lost || is_eager(client)) group.joined_ = false;
      group.listener_.revoked(partitions, lost);
      const std::string action = "give up partitions in group " + group.name_;
      result = is_eager(client) ? first_error(rd_kafka_assign(client, nullptr), nullptr, action)
                                : outcome(rd_kafka_incremental_unassign(client, list), action);
    }
    if (!result && !group.error_) group.error_ = result.error();
  }

  static void committed(rd_kafka_t* /*client*/, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t* list,
                        void* opaque) {
    Group& group = *static_cast<Group*>(opaque);
    group.commit_running_ = false;
    group.commit_outcome_ = first_error(code, list, "commit offsets of group " + group.name_);
  }
};

base::Result<std::unique_ptr<Group>> Group::connect(const Cluster& cluster, const std::string& name,
                                                    const Settings& settings) {
  Settings all = settings;
  all.insert({
      {"group.id", name},
      {"partition.assignment.strategy", "cooperative-sticky"},
      // The least that Kafka allows by default.
      {"session.timeout.ms", "6000"},
      {"heartbeat.interval.ms", "1000"},
      {"fetch.wait.max.ms", "100"},
      {"queued.max.messages.kbytes", "8192"},
  });
  if (!cluster.instance.empty()) all.insert({"group.instance.id", cluster.instance});
  std::unique_ptr<Group> group(new Group());
  group->name_ = name;
  if (::pipe2(group->wake_, O_CLOEXEC | O_NONBLOCK) != 0) {
    return base::transient("cannot create a client of group {}: {}", name, base::errno_text(errno));
  }
  WT_ASSIGN(group->client_, make_client(RD_KAFKA_CONSUMER, cluster, all, [&](rd_kafka_conf_t* conf) {
              rd_kafka_conf_set_opaque(conf, group.get());
              rd_kafka_conf_set_rebalance_cb(conf, GroupCallbacks::rebalance);
            }));
  rd_kafka_poll_set_consumer(group->client_.get());
  group->queue_.reset(rd_kafka_queue_get_consumer(group->client_.get()));
  rd_kafka_queue_io_event_enable(group->queue_.get(), group->wake_[1], "!", 1);
  return group;
}

Group::~Group() {
  if (client_) leave();
  for (const int descriptor : wake_) ::close(descriptor);
}

/// librdkafka 2.0.2 aborts the process if a cooperative member is destroyed between its first join and its first
/// assignment. That is mostly a moment, so this lets it pass.
bool Group::can_be_destroyed() {
  constexpr base::Millis kPatience{300};
  for (const base::Instant deadline = base::now() + kPatience; lacks_assignor_state_ && base::now() < deadline;) {
    const Message dropped(rd_kafka_consumer_poll(client_.get(), 2));
  }
  const char* protocol = lacks_assignor_state_ ? rd_kafka_rebalance_protocol(client_.get()) : nullptr;
  return protocol == nullptr || std::string_view(protocol) != "COOPERATIVE";
}

void Group::leave() {
  leaving_ = true;
  const bool destroy = can_be_destroyed();
  rd_kafka_queue_io_event_enable(queue_.get(), -1, nullptr, 0);
  queue_.reset();
  // The blocking close waits a whole session for a coordinator that is away.
  {
    const Owned<rd_kafka_queue_t> closing(rd_kafka_queue_new(client_.get()));
    const bool started = outcome(rd_kafka_consumer_close_queue(client_.get(), closing.get()), "leave").has_value();
    const base::Instant deadline = base::now() + kLeaveTimeout;
    while (started && rd_kafka_consumer_closed(client_.get()) == 0 && base::now() < deadline) {
      const Message dropped(rd_kafka_consume_queue(closing.get(), 2));
    }
  }
  rd_kafka_t* closed = client_.release();
  if (destroy) rd_kafka_destroy_flags(closed, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

base::Result<> Group::subscribe(std::span<const std::string> topics, Listener listener) {
  listener_ = std::move(listener);
  lacks_assignor_state_ = !std::exchange(subscribed_, true) || lacks_assignor_state_;
  const PartitionList list = make_list();
  for (const std::string& topic : topics) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  }
  return first_error(rd_kafka_subscribe(client_.get(), list.get()), nullptr, "join group " + name_);
}

void Group::interrupt() { rd_kafka_queue_yield(queue_.get()); }

base::Result<Message> Group::poll(base::Millis timeout) {
  rd_kafka_message_t* raw = rd_kafka_consumer_poll(client_.get(), static_cast<int>(timeout.count()));
  // What arrived just before the descriptor was drained would otherwise wake nobody.
  if (raw == nullptr && drain(wake_[0])) raw = rd_kafka_consumer_poll(client_.get(), 0);
  if (raw != nullptr && raw->rkt != nullptr && raw->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET &&
      listener_.out_of_range) {
    const Message error(raw);
    listener_.out_of_range({std::string(error.topic()), error.partition()});
    return poll({});
  }
  if (raw != nullptr && raw->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    const Message end(raw);
    if (listener_.at_end) listener_.at_end({std::string(end.topic()), end.partition()}, end.offset());
    return poll({});
  }
  if (raw != nullptr && raw->err == RD_KAFKA_RESP_ERR__FATAL) {
    // The client never joins again, as after another process has taken a static member's place.
    const Message fatal(raw);
    char reason[256] = "";
    rd_kafka_fatal_error(client_.get(), reason, sizeof reason);
    error_ = base::fail("lost its place in group {}: {}", name_, reason).error();
    return base::Failure(*error_);
  }
  base::Result<Message> message = checked(raw);
  if (error_) return base::Failure(*error_);
  return message;
}

base::Result<> Group::pause(const TopicPartition& partition) {
  const PartitionList list = make_list({{partition, 0}});
  return first_error(rd_kafka_pause_partitions(client_.get(), list.get()), list.get(), "pause " + partition.topic);
}

base::Result<> Group::resume(const TopicPartition& partition) {
  const PartitionList list = make_list({{partition, 0}});
  return first_error(rd_kafka_resume_partitions(client_.get(), list.get()), list.get(), "resume " + partition.topic);
}

base::Result<> Group::start_commit(const Commits& commits) {
  WT_ASSERT(!commit_running_);
  WT_TRY(first_error(
      rd_kafka_commit_queue(client_.get(), commit_list(commits).get(), queue_.get(), GroupCallbacks::committed, this),
      nullptr, "commit offsets of group " + name_));
  commit_running_ = true;
  return {};
}

base::Result<> Group::commit(const Commits& commits, base::Millis timeout) {
  if (commits.empty()) return {};
  const PartitionList list = commit_list(commits);
  const std::string action = "commit offsets of group " + name_;
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client_.get()));
  // Without a queue of its own, the call would block for as long as the coordinator is away.
  const auto ignore = [](rd_kafka_t*, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t*, void*) {};
  WT_TRY(first_error(rd_kafka_commit_queue(client_.get(), list.get(), queue.get(), ignore, nullptr), nullptr, action));
  const std::unique_ptr<rd_kafka_event_t, void (*)(rd_kafka_event_t*)> reply(
      rd_kafka_queue_poll(queue.get(), static_cast<int>(timeout.count())), rd_kafka_event_destroy);
  if (!reply) return failure(RD_KAFKA_RESP_ERR__TIMED_OUT, action);
  return first_error(rd_kafka_event_error(reply.get()), rd_kafka_event_topic_partition_list(reply.get()), action);
}

base::Result<Commits> Group::committed(std::span<const TopicPartition> partitions, base::Millis timeout) {
  if (partitions.empty()) return Commits();
  if (partitions.size() > kPartitionsPerLookUp) {
    WT_ASSIGN(Commits first, committed(partitions.first(partitions.size() / 2), timeout));
    WT_ASSIGN(Commits second, committed(partitions.subspan(partitions.size() / 2), timeout));
    first.merge(second);
    return first;
  }
  const PartitionList list = make_list();
  for (const TopicPartition& place : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition);
  }
  WT_TRY(first_error(rd_kafka_committed(client_.get(), list.get(), static_cast<int>(timeout.count())), list.get(),
                     "read offsets of group " + name_));
  Commits found;
  for (const auto& entry : entries(*list)) {
    if (entry.offset < 0) continue;
    const std::string_view metadata(static_cast<const char*>(entry.metadata), entry.metadata_size);
    found[{entry.topic, entry.partition}] = {entry.offset, std::string(metadata)};
  }
  return found;
}

}  // namespace stream
