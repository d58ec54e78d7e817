#include <algorithm>
#include <deque>
#include <set>

#include "base/logging/log.h"
#include "broker/handlers/api.h"
#include "broker/protocol/record_messages.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

using enum ErrorCode;

constexpr int64_t kMaxResponseBytes = 55 << 20;
/// Bounds how long the fetch of a client that has gone stays in memory.
constexpr int32_t kMaxWaitMs = 60'000;
constexpr base::Millis kFetchConfirmTimeout{500};

/// Gives the offset that the reader may read up to, and lists the aborted transactions that it must skip on the way.
Offset readable_until(Partition& partition, Offset from, Isolation isolation, FetchResponse::Partition& answer) {
  if (isolation != Isolation::kReadCommitted) return partition.high_watermark();
  Offset limit = partition.last_stable_offset();
  answer.aborted_transactions.emplace();
  for (const auto& aborted : partition.log().transactions().aborted_between(from, limit)) {
    answer.aborted_transactions->push_back({aborted.producer_id, aborted.first_offset});
  }
  return limit;
}

ErrorCode read_partition(Partition& partition, const FetchRequest::Partition& asked, Isolation isolation,
                         int64_t budget, bool at_least_one, FetchResponse::Partition& answer,
                         std::deque<std::string>& buffers) {
  Log& log = partition.log();
  if (asked.fetch_offset < log.start_offset() || asked.fetch_offset > log.end_offset()) return kOffsetOutOfRange;
  answer.high_watermark = partition.high_watermark();
  answer.last_stable_offset = partition.last_stable_offset();
  answer.log_start_offset = log.start_offset();
  const int64_t max_bytes = std::max<int64_t>(0, std::min<int64_t>(budget, asked.max_bytes));
  if (max_bytes == 0 && !at_least_one) return kNone;
  const Offset limit = readable_until(partition, asked.fetch_offset, isolation, answer);
  if (partition.replicated()) {
    // Damage that is found here costs the client a retry at the next leader.
    auto bytes = partition.read_checked(asked.fetch_offset, limit, max_bytes, at_least_one);
    if (!bytes) return kStorageError;
    answer.records.bytes = buffers.emplace_back(*std::move(bytes));
    return kNone;
  }
  auto range = log.read(asked.fetch_offset, limit, max_bytes, at_least_one);
  if (!range) {
    base::log_error("Cannot serve a fetch: {}", range.error().text());
    return kStorageError;
  }
  answer.records.range = *std::move(range);
  return kNone;
}

/// A fetch, which waits for as long as it has too little to tell.
class PendingFetch : public std::enable_shared_from_this<PendingFetch> {
 public:
  PendingFetch(Services& services, Call call, FetchRequest request)
      : services_(services), call_(std::move(call)), request_(std::move(request)) {}

  /// A reader gives up its place when it is told that it is past the end, and a leader that has been deposed has an
  /// old idea of the end. So that answer waits until the leader is sure of itself.
  void start() {
    for (const auto& [topic, partitions] : request_.topics) {
      for (const auto& asked : partitions) {
        Partition* partition = services_.replicas.find(topic, asked.index);
        if (partition == nullptr || !partition->replicated() || !partition->leads() ||
            asked.fetch_offset <= partition->log().end_offset())
          continue;
        ++unconfirmed_;
        services_.replicator.confirm(*partition, kFetchConfirmTimeout,
                                     [self = shared_from_this(), key = partition->key()](bool confirmed) {
                                       if (confirmed) self->confirmed_.insert(key);
                                       if (--self->unconfirmed_ == 0) self->try_reply(true);
                                     });
      }
    }
    if (unconfirmed_ == 0) await_records();
  }

 private:
  void await_records() {
    if (try_reply(request_.max_wait_ms <= 0)) return;
    // Waking in a later task lets partitions that are flushed together share one response.
    wake_ = std::make_shared<base::Scheduler::Task>([this] {
      if (std::exchange(woken_, true)) return;
      services_.scheduler.post([self = shared_from_this()] {
        self->woken_ = false;
        if (self->timer_) self->try_reply(false);
      });
    });
    for (const auto& [topic, partitions] : request_.topics) {
      for (const auto& asked : partitions) services_.replicas.leader_of(topic, asked.index).value()->watch(wake_);
    }
    const base::Millis wait(std::min(request_.max_wait_ms, kMaxWaitMs));
    timer_ = services_.scheduler.at(services_.scheduler.now() + wait,
                                    [self = shared_from_this()] { self->try_reply(true); });
    call_.slot->end_wait = [weak = weak_from_this(), &scheduler = services_.scheduler] {
      scheduler.post([weak] {
        if (const auto self = weak.lock(); self && self->timer_) self->try_reply(true);
      });
    };
  }

  bool try_reply(bool time_is_up) {
    const int64_t limit = std::min<int64_t>(request_.max_bytes, kMaxResponseBytes);
    FetchResponse response;
    int64_t bytes = 0;
    bool failed = false;
    std::deque<std::string> buffers;
    for_each_partition(request_.topics, response.topics, [&](const auto& topic, const auto& asked, auto& answer) {
      const Answer<> allowed = call_.check_topic(Operation::kRead, topic);
      const Answer<Partition*> partition =
          allowed ? services_.replicas.leader_of(topic, asked.index, asked.current_leader_epoch)
                  : std::unexpected(allowed.error());
      answer.error = partition ? read_partition(**partition, asked, request_.isolation_level, limit - bytes, bytes == 0,
                                                answer, buffers)
                               : code_of(partition);
      bytes += static_cast<int64_t>(answer.records.range.size + answer.records.bytes.size());
      if (answer.error == kOffsetOutOfRange && asked.fetch_offset > (*partition)->log().end_offset() &&
          (*partition)->replicated() && !confirmed_.contains((*partition)->key())) {
        answer.error = kNotLeaderOrFollower;
      }
      failed |= answer.error != kNone;
      // A new leader's watermark may be short of its predecessor's, and a reader would take it for the log's end.
      if (answer.error == kNone && !(*partition)->has_current_watermark())
        answer.high_watermark = answer.last_stable_offset = (*partition)->log().end_offset();
    });
    if (bytes < request_.min_bytes && !time_is_up && !failed && !request_.topics.empty()) return false;
    call_.reply(response);
    wake_.reset();
    timer_.reset();
    return true;
  }

  Services& services_;
  Call call_;
  FetchRequest request_;
  std::shared_ptr<base::Scheduler::Task> wake_;
  std::unique_ptr<base::Scheduler::Timer> timer_;  ///< Its task keeps this alive.
  bool woken_ = false;
  size_t unconfirmed_ = 0;
  std::set<PartitionKey> confirmed_;
};

void handle(Services& services, const Call& call, FetchRequest& request) {
  // Every response has session id 0, which tells the client to go on sending whole requests.
  if (request.session_epoch > 0) return call.reply(FetchResponse{.error = kFetchSessionIdNotFound});
  std::make_shared<PendingFetch>(services, call, std::move(request))->start();
}

}  // namespace

const Api kFetchApi = api_of<FetchRequest, handle>();

}  // namespace broker
