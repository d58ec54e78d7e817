#include "stream/native/produce_session.h"

#include <algorithm>
#include <mutex>

#include "broker/protocol/record_messages.h"

namespace stream::native {
namespace {

using broker::ProduceRequest;

constexpr size_t kRequestBytes = 2 << 20;
/// A broker holds a file open for each until it has synced them.
constexpr size_t kRequestPartitions = 256;
constexpr int kRequestsPerBroker = 4;
constexpr size_t kLeastCompressedBytes = 512;
/// A larger batch is compressed on another thread, so that heartbeats go on meanwhile.
constexpr size_t kMostBytesOnLoop = 4 << 20;
constexpr base::Millis kRetryPause{50};
constexpr base::Seconds kUnknownTopicTimeout{5};
constexpr int32_t kProduceTimeoutMs = 30'000;

/// What the loop has to tell the producer. Thread-safe.
struct Outcomes {
  explicit Outcomes(OnReady on_ready) : signal(std::move(on_ready)) {}

  ReadySignal signal;
  std::mutex mutex;
  std::vector<BatchSender::Acknowledgement> acknowledged;
  std::optional<base::Error> error;
};

/// One producer id's batches, from when they are handed over until they are acknowledged. It lives on the loop's
/// thread. A partition has one batch here at a time, so requests and retries may go out in any order.
class ProduceSession : public std::enable_shared_from_this<ProduceSession> {
 public:
  ProduceSession(Cluster& cluster, std::shared_ptr<Outcomes> outcomes)
      : cluster_(cluster), outcomes_(std::move(outcomes)) {}

  void add(std::vector<BatchSender::Batch> batches) {
    if (closed_) return;
    std::ranges::move(batches, std::back_inserter(unsealed_));
    producer_id_ ? seal_all() : get_producer_id(false);
  }

  /// Also hangs up on the requests in flight, so that a broker does not go on to append those that it has yet to read.
  void close() {
    closed_ = true;
    retry_timer_.reset();
    for (const auto& [number, weak] : std::exchange(connections_, {})) {
      if (const auto connection = weak.lock()) connection->close();
    }
  }

 private:
  struct Sealed {
    TopicPartition partition;
    void* context = nullptr;
    size_t count = 0;
    std::string bytes;
    std::optional<base::Instant> unknown_since;  ///< Since when the brokers have not known its partition.
  };
  using SealedList = std::vector<std::shared_ptr<Sealed>>;

  /// A callback that calls `step`, unless the session has closed by then.
  auto guarded(auto step) {
    return [weak = weak_from_this(), step = std::move(step)](const auto&... arguments) {
      if (const auto self = weak.lock(); self && !self->closed_) step(arguments...);
    };
  }

  void fail(const ApiError& error, const std::string& action) {
    {
      const std::scoped_lock lock(outcomes_->mutex);
      outcomes_->error = failure(error, action).error();
    }
    outcomes_->signal.raise();
    close();
  }

  void get_producer_id(bool is_retry) {
    if (std::exchange(getting_id_, true) && !is_retry) return;
    cluster_.send_to_any(broker::InitProducerIdRequest{}, is_retry, guarded([this](const auto& reply) {
                           const ApiError error = reply ? ApiError{reply->error} : reply.error();
                           if (error.code == ErrorCode::kNone) {
                             producer_id_ = {reply->producer_id, reply->producer_epoch};
                             return seal_all();
                           }
                           if (!is_retriable(error.code)) return fail(error, "get a producer id");
                           retry_timer_ = cluster_.loop().at(cluster_.loop().now() + kRetryPause,
                                                             guarded([this] { get_producer_id(true); }));
                         }));
  }

  void seal_all() {
    for (BatchSender::Batch& batch : std::exchange(unsealed_, {})) seal(std::move(batch));
    dispatch();
  }

  void seal(BatchSender::Batch batch) {
    const size_t size = batch.records.records().size();
    const int32_t count = batch.records.count();
    int32_t& sequence = sequences_[batch.partition];
    const broker::BatchHeader header{
        .attributes =
            std::to_underlying(size < kLeastCompressedBytes ? broker::Compression::kNone : broker::Compression::kLz4),
        .producer_id = producer_id_->first,
        .producer_epoch = producer_id_->second,
        .base_sequence = sequence};
    // Kafka's sequence numbers wrap to zero.
    sequence = static_cast<int32_t>((int64_t{sequence} + count) & INT32_MAX);
    const auto sealed =
        std::make_shared<Sealed>(Sealed{std::move(batch.partition), batch.context, static_cast<size_t>(count)});
    if (size <= kMostBytesOnLoop) {
      sealed->bytes = batch.records.build(header);
      return unsent_.push_back(sealed);
    }
    cluster_.loop().offload(
        base::Scheduler::WorkQueue::kBackground,
        [sealed, header, records = std::make_shared<broker::BatchBuilder>(std::move(batch.records))] {
          sealed->bytes = records->build(header);
        },
        guarded([this, sealed] {
          unsent_.push_back(sealed);
          dispatch();
        }));
  }

  void dispatch() {
    std::map<broker::NodeId, std::pair<SealedList, size_t>> requests;
    for (std::shared_ptr<Sealed>& batch : std::exchange(unsent_, {})) {
      const broker::NodeId leader = cluster_.leader_of(batch->partition);
      if (leader == broker::kNoNode) {
        retry(std::move(batch), {});
        continue;
      }
      auto& [batches, bytes] = requests[leader];
      if (batches.size() == kRequestPartitions || (!batches.empty() && bytes + batch->bytes.size() > kRequestBytes)) {
        send(leader, std::exchange(batches, {}));
        bytes = 0;
      }
      if (running_[leader] >= kRequestsPerBroker) {
        unsent_.push_back(std::move(batch));
        continue;
      }
      bytes += batch->bytes.size();
      batches.push_back(std::move(batch));
    }
    for (auto& [leader, request] : requests) {
      if (!request.first.empty()) send(leader, std::move(request.first));
    }
  }

  void send(broker::NodeId leader, SealedList batches) {
    ProduceRequest request{.timeout_ms = kProduceTimeoutMs};
    for (const std::shared_ptr<Sealed>& batch : batches) {
      const std::string& topic = batch->partition.topic;
      topic_ids_.try_emplace(topic, cluster_.find_topic(topic)->id);
      partitions_in(request.topics, topic).push_back({batch->partition.partition, {batch->bytes}});
    }
    ++running_[leader];
    const uint64_t number = ++requests_;
    connections_[number] =
        cluster_.send(leader, request, guarded([this, leader, number, batches = std::move(batches)](const auto& reply) {
                        --running_[leader];
                        connections_.erase(number);
                        take_reply(batches, reply);
                      }));
  }

  void take_reply(const SealedList& batches, const Answer<Reply<ProduceRequest>>& reply) {
    // Our brokers answer in the order in which they were asked.
    std::vector<const broker::ProduceResponse::Partition*> answers;
    for (size_t at = 0; reply && at < reply->topics.size(); ++at) {
      for (const auto& answer : reply->topics[at].partitions) answers.push_back(&answer);
    }
    for (size_t at = 0; at < batches.size(); ++at) {
      const std::shared_ptr<Sealed>& batch = batches[at];
      const ErrorCode code = answers.size() == batches.size() ? answers[at]->error : kNetworkError;
      if (code == ErrorCode::kNone) {
        const std::scoped_lock lock(outcomes_->mutex);
        outcomes_->acknowledged.push_back({batch->context, answers[at]->base_offset.value, batch->count});
      } else if (is_retriable(code)) {
        retry(batch, kRetryPause);
      } else {
        return fail({code, answers[at]->message.value_or("")}, "write to topic " + batch->partition.topic);
      }
    }
    outcomes_->signal.raise();
    dispatch();
  }

  /// Sends the batch again once its leader has been looked up.
  void retry(std::shared_ptr<Sealed> batch, base::Millis pause) {
    awaiting_leader_.push_back(std::move(batch));
    if (!std::exchange(finding_leaders_, true)) find_leaders(pause);
  }

  void find_leaders(base::Millis pause) {
    retry_timer_ = cluster_.loop().at(
        cluster_.loop().now() + pause, guarded([this] {
          std::set<std::string> topics;
          for (const std::shared_ptr<Sealed>& batch : awaiting_leader_) topics.insert(batch->partition.topic);
          cluster_.refresh(
              topics, guarded([this, batches = std::exchange(awaiting_leader_, {})](const Answer<>& refreshed) {
                for (const std::shared_ptr<Sealed>& batch : batches) {
                  if (refreshed && !check_topic(*batch)) return;
                  const bool has_leader = refreshed && cluster_.leader_of(batch->partition) != broker::kNoNode;
                  (has_leader ? unsent_ : awaiting_leader_).push_back(batch);
                }
                finding_leaders_ = !awaiting_leader_.empty();
                if (finding_leaders_) find_leaders(kRetryPause);
                dispatch();
              }));
        }));
  }

  /// Fails the session, and gives false, if the batch's topic is gone.
  bool check_topic(Sealed& batch) {
    const base::Instant now = cluster_.loop().now();
    const std::string& name = batch.partition.topic;
    const Cluster::Topic* topic = cluster_.find_topic(name);
    const bool exists = topic != nullptr && batch.partition.partition < std::ssize(topic->leaders);
    batch.unknown_since = exists ? std::nullopt : std::optional(batch.unknown_since.value_or(now));
    if (exists && topic_ids_.try_emplace(name, topic->id).first->second != topic->id) {
      fail({ErrorCode::kUnknownTopicId, "the topic has been deleted and made anew"}, "write to topic " + name);
    } else if (!exists && now - *batch.unknown_since > kUnknownTopicTimeout) {
      fail({ErrorCode::kUnknownTopicOrPartition}, "write to topic " + name);
    }
    return !closed_;
  }

  Cluster& cluster_;
  const std::shared_ptr<Outcomes> outcomes_;
  bool closed_ = false;
  bool getting_id_ = false;
  std::optional<std::pair<int64_t, int16_t>> producer_id_;  ///< With its epoch.
  std::map<TopicPartition, int32_t> sequences_;
  std::map<std::string, broker::Uuid> topic_ids_;

  std::vector<BatchSender::Batch> unsealed_;
  SealedList unsent_;
  SealedList awaiting_leader_;
  bool finding_leaders_ = false;
  std::unique_ptr<base::Scheduler::Timer> retry_timer_;

  uint64_t requests_ = 0;
  std::map<broker::NodeId, int> running_;
  std::map<uint64_t, std::weak_ptr<Connection>> connections_;  ///< Of the requests in flight, by number.
};

class SessionSender final : public BatchSender {
 public:
  SessionSender(std::shared_ptr<Engine> engine, OnReady on_ready)
      : engine_(std::move(engine)),
        outcomes_(std::make_shared<Outcomes>(std::move(on_ready))),
        session_(std::make_shared<ProduceSession>(engine_->cluster(), outcomes_)) {}

  ~SessionSender() override {
    outcomes_->signal.detach();
    engine_->post([session = std::move(session_)] { session->close(); });
  }

  void send(std::vector<Batch> batches) override {
    engine_->post([session = session_, moved = std::make_shared<std::vector<Batch>>(std::move(batches))] {
      session->add(std::move(*moved));
    });
  }

  base::Result<> poll(base::Millis timeout, std::vector<Acknowledgement>& acknowledged) override {
    for (const base::Instant deadline = base::now() + timeout;;) {
      outcomes_->signal.clear();
      {
        const std::scoped_lock lock(outcomes_->mutex);
        std::ranges::copy(outcomes_->acknowledged, std::back_inserter(acknowledged));
        outcomes_->acknowledged.clear();
        if (outcomes_->error) return base::Failure(*outcomes_->error);
      }
      if (!acknowledged.empty() || !outcomes_->signal.wait_until(deadline)) return {};
    }
  }

 private:
  const std::shared_ptr<Engine> engine_;
  const std::shared_ptr<Outcomes> outcomes_;
  std::shared_ptr<ProduceSession> session_;
};

}  // namespace

std::unique_ptr<BatchSender> open_produce_session(std::shared_ptr<Engine> engine, OnReady on_ready) {
  return std::make_unique<SessionSender>(std::move(engine), std::move(on_ready));
}

}  // namespace stream::native
