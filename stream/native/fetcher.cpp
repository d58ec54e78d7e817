#include "stream/native/fetcher.h"

#include <algorithm>

#include "broker/protocol/aborted_batches.h"

namespace stream::native {
namespace {

using broker::FetchRequest;
using broker::kNoNode;

constexpr base::Millis kFetchWait{500};
constexpr int32_t kResponseBytes = 4 << 20;
constexpr size_t kLeastPartitionBytes = 128 << 10;
constexpr size_t kMostPartitionBytes = 1 << 20;
/// Batches are handed on in runs of about this size, so that a run is still in the CPU's cache once it is decoded.
constexpr size_t kRunBytes = 32 << 10;
constexpr base::Millis kFirstFindPause{20};
constexpr base::Millis kLongestFindPause{250};
/// A broker may not have heard of a new topic yet.
constexpr base::Seconds kMissingTopicTimeout{3};

/// Cuts the whole batches of an answer into runs, leaves out the aborted ones, and moves `next_offset` past all.
std::vector<std::shared_ptr<FetchedBatches>> split_batches(const TopicPartition& partition,
                                                           const broker::FetchResponse::Partition& answer,
                                                           const std::shared_ptr<const std::string>& frame,
                                                           int64_t& next_offset) {
  std::vector<std::shared_ptr<FetchedBatches>> runs;
  broker::AbortedBatches aborted(answer);
  for (std::string_view bytes = answer.records.bytes;;) {
    size_t size = 0;
    size_t skipped = 0;
    while (size < kRunBytes && skipped == 0) {
      const auto header = broker::BatchHeader::parse(bytes.substr(size));
      if (!header || header->total_bytes() > bytes.size() - size) break;
      (aborted.includes(*header) ? skipped : size) += header->total_bytes();
      next_offset = std::max(next_offset, header->next_offset().value);
    }
    if (size + skipped == 0) return runs;
    const std::string_view run = bytes.substr(0, size);
    bytes.remove_prefix(size + skipped);
    if (run.empty()) continue;
    // A reader that is slow to take a short run must not keep the whole response in memory.
    const bool fills_frame = size >= frame->size() / 2;
    const auto owner = fills_frame ? frame : std::make_shared<const std::string>(run);
    runs.push_back(std::make_shared<FetchedBatches>(partition, owner, fills_frame ? run : *owner));
  }
}

/// Gives a reader its last item for a partition.
void end_with(const auto& cursor, auto content) {
  if (std::exchange(cursor->has_ended, true)) return;
  cursor->queue->push({cursor->subscription, std::move(content)});
}

base::Error read_error(const TopicPartition& partition, const ApiError& error) {
  return failure(error, fmt::format("read partition {} of topic {}", partition.partition, partition.topic)).error();
}

}  // namespace

void Fetcher::subscribe(std::shared_ptr<Subscription> subscription, std::shared_ptr<FetchQueue> queue, int64_t offset) {
  const auto [entry, is_new] = partitions_.try_emplace(subscription->partition);
  if (is_new) entry->second.leader = cluster_.leader_of(entry->first);
  const auto& cursor = entry->second.cursors.emplace_back(
      std::make_shared<Cursor>(Cursor{std::move(subscription), std::move(queue), offset}));
  if (const Cluster::Topic* topic = cluster_.find_topic(entry->first.topic)) cursor->topic_id = topic->id;
  wake();
}

void Fetcher::wake() {
  if (std::exchange(dispatch_posted_, true)) return;
  cluster_.loop().post([this] {
    dispatch_posted_ = false;
    dispatch();
  });
}

void Fetcher::dispatch() {
  std::map<broker::NodeId, std::vector<Entry>> entries;
  bool lacks_leaders = false;
  for (auto at = partitions_.begin(); at != partitions_.end();) {
    Partition& partition = at->second;
    std::erase_if(partition.cursors,
                  [](const auto& cursor) { return cursor->has_ended || cursor->subscription->cancelled; });
    if (partition.cursors.empty()) {
      at = partitions_.erase(at);
      continue;
    }
    partition.leader == kNoNode ? void(lacks_leaders = true) : collect(partition, entries);
    ++at;
  }
  for (auto& [node, wanted] : entries) send(node, std::move(wanted));
  if (lacks_leaders) find_leaders();
}

void Fetcher::collect(const Partition& partition, std::map<broker::NodeId, std::vector<Entry>>& entries) {
  const auto running = in_flight_.find(partition.leader);
  std::optional<size_t> first;
  for (const std::shared_ptr<Cursor>& cursor : partition.cursors) {
    if (cursor->queue->is_full()) continue;
    if (running != in_flight_.end()) {
      if (cursor->requested_in == running->second.number) continue;
      if (const auto connection = std::exchange(running->second.connection, {}).lock()) connection->end_wait();
      return;
    }
    std::vector<Entry>& wanted = entries[partition.leader];
    if (!first) first = wanted.size();
    const std::span own = std::span(wanted).subspan(*first);
    const auto same = std::ranges::find(own, cursor->offset, &Entry::offset);
    same == own.end() ? wanted.push_back({cursor->offset, {cursor}}) : same->cursors.push_back(cursor);
  }
}

void Fetcher::send(broker::NodeId node, std::vector<Entry> entries) {
  // A response has room for only so much, and only its first batch may be of any size. So those that have waited
  // longest for records which are there come first.
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    const Cursor& cursor = *entry.cursors.front();
    return std::tuple<uint64_t, const TopicPartition&, int64_t>(cursor.is_behind ? cursor.served_in : UINT64_MAX,
                                                                entry.partition(), entry.offset);
  });

  const uint64_t number = ++fetches_;
  base::Millis wait = kFetchWait;
  FetchRequest request{.min_bytes = 1, .max_bytes = kResponseBytes, .isolation_level = isolation_};
  for (const Entry& entry : entries) {
    size_t bytes = kLeastPartitionBytes;
    for (const std::shared_ptr<Cursor>& cursor : entry.cursors) {
      cursor->requested_in = number;
      bytes = std::clamp(cursor->queue->limit() / 2, bytes, kMostPartitionBytes);
      if (cursor->is_new && cursor->queue->reports_ends()) wait = {};
    }
    partitions_in(request.topics, entry.partition().topic)
        .push_back({.index = entry.partition().partition,
                    .fetch_offset = broker::Offset(entry.offset),
                    .max_bytes = static_cast<int32_t>(bytes)});
  }
  request.max_wait_ms = static_cast<int32_t>(wait.count());
  const auto done = [this, node, asked = std::make_shared<std::vector<Entry>>(std::move(entries))](const auto& reply) {
    take_reply(node, *asked, reply);
    in_flight_.erase(node);
    dispatch();
  };
  in_flight_[node] = {number, cluster_.send(node, request, done, wait)};
}

void Fetcher::take_reply(broker::NodeId node, const std::vector<Entry>& entries,
                         const Answer<Reply<FetchRequest>>& reply) {
  // Our brokers answer in the order in which they were asked.
  std::vector<const broker::FetchResponse::Partition*> answers;
  for (const auto& topic : reply ? std::span(reply->topics) : decltype(std::span(reply->topics))()) {
    for (const auto& answer : topic.partitions) answers.push_back(&answer);
  }
  for (size_t at = 0; at < entries.size(); ++at) {
    const ErrorCode code = answers.size() == entries.size() ? answers[at]->error : kNetworkError;
    if (!is_retriable(code)) {
      deliver(entries[at], *answers[at], reply->frame);
      continue;
    }
    const auto partition = partitions_.find(entries[at].partition());
    if (partition != partitions_.end() && partition->second.leader == node) partition->second.leader = kNoNode;
  }
}

void Fetcher::deliver(const Entry& entry, const broker::FetchResponse::Partition& answer,
                      const std::shared_ptr<const std::string>& frame) {
  int64_t next_offset = entry.offset;
  const auto runs = split_batches(entry.partition(), answer, frame, next_offset);
  for (const std::shared_ptr<Cursor>& cursor : entry.cursors) {
    // After a change of leader, another broker may have answered first.
    if (cursor->has_ended || cursor->subscription->cancelled || cursor->offset != entry.offset) continue;
    if (answer.error != ErrorCode::kNone) {
      answer.error == ErrorCode::kOffsetOutOfRange ? end_with(cursor, FetchQueue::OutOfRange())
                                                   : end_with(cursor, read_error(entry.partition(), {answer.error}));
      continue;
    }
    for (const std::shared_ptr<FetchedBatches>& run : runs) cursor->queue->push({cursor->subscription, run});
    if (!runs.empty()) cursor->served_in = cursor->requested_in;
    cursor->offset = next_offset;
    cursor->is_new = false;
    cursor->is_behind =
        next_offset <
        (isolation_ == broker::Isolation::kReadCommitted ? answer.last_stable_offset : answer.high_watermark).value;
    if (!cursor->is_behind && cursor->queue->reports_ends() &&
        std::exchange(cursor->reported_end, next_offset) != next_offset) {
      cursor->queue->push({cursor->subscription, FetchQueue::AtEnd{next_offset}});
    }
  }
}

void Fetcher::find_leaders() {
  if (std::exchange(finding_leaders_, true)) return;
  const base::Instant now = cluster_.loop().now();
  find_pause_ = now - found_at_ > kLongestFindPause ? base::Millis()
                                                    : std::clamp(2 * find_pause_, kFirstFindPause, kLongestFindPause);
  find_timer_ = cluster_.loop().at(now + find_pause_, [this] {
    std::set<std::string> topics;
    for (const auto& [name, partition] : partitions_) {
      if (partition.leader == kNoNode) topics.insert(name.topic);
    }
    cluster_.refresh(topics, [this, topics](const Answer<>& refreshed) {
      for (auto& [name, partition] : partitions_) {
        if (refreshed && topics.contains(name.topic)) route(name, partition);
      }
      finding_leaders_ = false;
      found_at_ = cluster_.loop().now();
      dispatch();
    });
  });
}

void Fetcher::route(const TopicPartition& name, Partition& partition) {
  const base::Instant now = cluster_.loop().now();
  const Cluster::Topic* topic = cluster_.find_topic(name.topic);
  const bool exists = topic != nullptr && name.partition < std::ssize(topic->leaders);
  partition.leader = cluster_.leader_of(name);
  partition.missing_since = exists ? std::nullopt : std::optional(partition.missing_since.value_or(now));
  for (const std::shared_ptr<Cursor>& cursor : partition.cursors) {
    if (exists && (cursor->is_new || !cursor->topic_id)) cursor->topic_id = topic->id;
    if (exists && cursor->topic_id != topic->id) {
      end_with(cursor, read_error(name, {ErrorCode::kUnknownTopicId, "the topic has been deleted and made anew"}));
    } else if (!exists && now - *partition.missing_since > kMissingTopicTimeout) {
      end_with(cursor, read_error(name, {ErrorCode::kUnknownTopicOrPartition}));
    }
  }
}

}  // namespace stream::native
