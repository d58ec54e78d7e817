#include <algorithm>

#include "broker/fetch/fetch_reader.h"
#include "broker/fetch/session_cache.h"
#include "broker/handlers/api.h"
#include "broker/replication/replicator.h"

namespace broker {
namespace {

constexpr int64_t kMaxResponseBytes = 55 << 20;
/// Bounds how long the fetch of a client that has gone stays in memory.
constexpr int32_t kMaxWaitMs = 60'000;
constexpr base::Millis kFetchConfirmTimeout{500};

/// A fetch, which waits for as long as it has too little to tell. An incremental one has a session, and reads that
/// session's pending partitions. A full one reads those of its request.
class PendingFetch : public std::enable_shared_from_this<PendingFetch> {
 public:
  PendingFetch(Services& services, Call call, FetchRequest request, std::shared_ptr<FetchSession> session = nullptr)
      : services_(services),
        call_(std::move(call)),
        request_(std::move(request)),
        session_(std::move(session)),
        next_epoch_(session_ ? session_->next_epoch() : 0) {}

  void start() {
    if (session_) {
      session_->for_each_pending([this](const auto& entry) { confirm_if_past_end(entry.topic(), entry.asked()); });
    } else {
      for (const auto& [topic, partitions] : request_.topics) {
        for (const auto& asked : partitions) confirm_if_past_end(topic, asked);
      }
    }
    if (unconfirmed_ == 0) await_records();
  }

 private:
  /// A reader gives up its place when it is told that it is past the end, and a leader that has been deposed has an
  /// old idea of the end. So that answer waits until the leader is sure of itself.
  void confirm_if_past_end(const std::string& topic, const FetchRequest::Partition& asked) {
    Partition* partition = services_.replicas.find(topic, asked.index);
    if (partition == nullptr || !partition->replicated() || !partition->leads() ||
        asked.fetch_offset <= partition->log().end_offset())
      return;
    ++unconfirmed_;
    services_.replicator.confirm(*partition, kFetchConfirmTimeout,
                                 [self = shared_from_this(), key = partition->key()](bool confirmed) {
                                   if (confirmed) self->confirmed_.insert(key);
                                   if (--self->unconfirmed_ == 0) self->try_reply(true);
                                 });
  }

  void await_records() {
    if (try_reply(request_.max_wait_ms <= 0 || (!session_ && request_.topics.empty()))) return;
    // Waking in a later task lets partitions that are flushed together share one response.
    wake_ = std::make_shared<base::Scheduler::Task>([this] {
      if (std::exchange(woken_, true)) return;
      services_.scheduler.post([self = shared_from_this()] {
        self->woken_ = false;
        if (self->timer_) self->try_reply(false);
      });
    });
    if (session_) {
      session_->watch(wake_);
    } else {
      for (const auto& [topic, partitions] : request_.topics) {
        for (const auto& asked : partitions) services_.replicas.leader_of(topic, asked.index).value()->watch(wake_);
      }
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
    // The client has gone on over another connection, and would miss what this response told it.
    if (session_ && session_->next_epoch() != next_epoch_) {
      reply({.error = ErrorCode::kInvalidFetchSessionEpoch});
      return true;
    }
    const int64_t allowance = call_.slot->fetch_allowance();
    FetchReader reader(services_.replicas, call_, request_.isolation_level,
                       std::min<int64_t>({request_.max_bytes, kMaxResponseBytes, allowance}), confirmed_);
    FetchResponse response{.topics = session_ ? read_changes(reader) : read_all(reader)};
    // A response that a quota keeps small must not wait for bytes that it has no room for.
    const int64_t enough = std::min<int64_t>(request_.min_bytes, allowance / 2 + 1);
    if (reader.bytes() < enough && !time_is_up && !reader.has_failed()) return false;

    if (!session_ && request_.session_epoch == FetchSession::kOpeningEpoch && !request_.topics.empty())
      session_ = services_.fetch_sessions.open(call_.caller.user, request_, services_.scheduler.now());
    if (session_) {
      session_->sent(response.topics);
      response.session_id = session_->id();
    }
    call_.slot->charge_fetched(reader.bytes());
    response.throttle_time_ms = call_.slot->throttle_time_ms();
    reply(response);
    return true;
  }

  FetchSession::Topics read_all(FetchReader& reader) const {
    FetchSession::Topics topics;
    for_each_partition(request_.topics, topics,
                       [&](const auto& topic, const auto& asked, auto& answer) { reader.read(topic, asked, answer); });
    return topics;
  }

  FetchSession::Topics read_changes(FetchReader& reader) const {
    return session_->collect([&](FetchSession::Entry& entry, FetchResponse::Partition& answer) {
      Partition* partition = reader.read(entry.topic(), entry.asked(), answer);
      if (partition == nullptr) return false;
      if (const auto waker = session_->waker_for(entry, partition->shared_from_this())) partition->watch(waker);
      return reader.is_caught_up(*partition, entry.asked());
    });
  }

  void reply(const FetchResponse& response) {
    call_.reply(response);
    wake_.reset();
    timer_.reset();
  }

  Services& services_;
  Call call_;
  FetchRequest request_;
  std::shared_ptr<FetchSession> session_;
  int32_t next_epoch_;  ///< The session's, when this fetch began.
  std::shared_ptr<base::Scheduler::Task> wake_;
  std::unique_ptr<base::Scheduler::Timer> timer_;  ///< Its task keeps this alive.
  bool woken_ = false;
  size_t unconfirmed_ = 0;
  std::set<PartitionKey> confirmed_;
};

void handle(Services& services, const Call& call, FetchRequest& request) {
  if (request.session_epoch == FetchSession::kOpeningEpoch || request.session_epoch == FetchSession::kClosingEpoch) {
    services.fetch_sessions.close(call.caller.user, request.session_id);
    return std::make_shared<PendingFetch>(services, call, std::move(request))->start();
  }
  const auto session = services.fetch_sessions.resume(call.caller.user, request, services.scheduler.now());
  if (!session || *session == nullptr) return call.reply(FetchResponse{.error = code_of(session)});
  std::make_shared<PendingFetch>(services, call, std::move(request), *session)->start();
}

}  // namespace

const Api kFetchApi = api_of<FetchRequest, handle>();

}  // namespace broker
