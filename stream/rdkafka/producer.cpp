#include "stream/rdkafka/producer.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text/text.h"
#include "stream/rdkafka/client.h"

namespace stream {
namespace {

constexpr uintptr_t kAwaitedTag = UINTPTR_MAX;
constexpr size_t kQueueBytes = 16 << 20;
constexpr size_t kBatchBytes = 512 << 10;
constexpr size_t kBatchHeaderBytes = 256;
constexpr size_t kSpareWaves = 8;
constexpr size_t kReportsPerRead = 256;

Settings producer_settings(Settings settings) {
  settings.insert({
      {"enable.idempotence", "true"},
      {"enable.gapless.guarantee", "true"},
      // With any timeout, librdkafka can give up on one record and still append the next.
      {"message.timeout.ms", "0"},
      {"retry.backoff.ms", "50"},
      {"linger.ms", "1"},
      {"batch.size", std::to_string(kBatchBytes)},
      {"batch.num.messages", "1000000"},
      {"compression.type", "lz4"},
      // send() limits the queue, well below this and the default limit on its bytes.
      {"queue.buffering.max.messages", "10000000"},
  });
  return settings;
}

}  // namespace

base::Result<std::unique_ptr<Producer>> Producer::connect(const Cluster& cluster, OnDelivery on_delivery,
                                                          const Settings& settings) {
  std::unique_ptr<Producer> producer(new Producer());
  producer->on_delivery_ = std::move(on_delivery);
  if (::pipe2(producer->wake_, O_CLOEXEC | O_NONBLOCK) != 0) {
    return base::transient("cannot create a producer: {}", base::errno_text(errno));
  }
  WT_ASSIGN(producer->client_, make_client(RD_KAFKA_PRODUCER, cluster, producer_settings(settings),
                                           [](auto* conf) { rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR); }));
  producer->record_limit_ = record_limit(producer->client_.get());
  producer->reports_.reset(rd_kafka_queue_get_main(producer->client_.get()));
  rd_kafka_queue_io_event_enable(producer->reports_.get(), producer->wake_[1], "!", 1);
  return producer;
}

Producer::~Producer() {
  if (client_) {
    rd_kafka_purge(client_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_queue_io_event_enable(reports_.get(), -1, nullptr, 0);
  }
  topics_.clear();
  reports_.reset();
  client_.reset();
  for (const int descriptor : wake_) ::close(descriptor);
}

base::Result<Producer::Topic> Producer::topic(const std::string& name) {
  Owned<rd_kafka_topic_t>& topic = topics_[name];
  if (!topic) topic.reset(rd_kafka_topic_new(client_.get(), name.c_str(), nullptr));
  if (!topic) return failure(rd_kafka_last_error(), "open topic " + name);
  return topic.get();
}

base::Result<bool> Producer::send(Topic topic, const schemas::Record& record, uintptr_t tag) {
  if (error_) return base::Failure(*error_);
  const size_t size = Wave::size_of(record);
  if (size + kBatchHeaderBytes > record_limit_) {
    return base::fail("it is larger than the limit of {:.4g} MB for a record",
                      static_cast<double>(record_limit_) / (1 << 20));
  }
  if (queued_bytes_ > kQueueBytes) return false;
  std::deque<Lane>& lanes = lanes_[topic];
  while (std::ssize(lanes) <= record.partition) lanes.push_back({topic, static_cast<int32_t>(lanes.size())});
  Lane& lane = lanes[record.partition];
  if (lane.waves.empty()) ready_.push_back(&lane);
  const bool has_open_wave = lane.waves.size() > (lane.in_flight > 0 ? 1 : 0);
  if (!has_open_wave || lane.waves.back().bytes().size() + size > kBatchBytes - kBatchHeaderBytes) {
    if (spare_waves_.empty()) spare_waves_.emplace_back();
    lane.waves.push_back(std::move(spare_waves_.back()));
    spare_waves_.pop_back();
  }
  lane.waves.back().add(record, tag);
  queued_bytes_ += size;
  return true;
}

void Producer::dispatch() {
  std::vector<schemas::Header> headers;
  for (Lane* lane : ready_) {
    for (std::string_view rest = lane->waves.front().bytes(); !rest.empty() && !error_;) {
      if (const base::Result<> taken = hand_over(*lane, Wave::take(rest, headers)); !taken) error_ = taken.error();
    }
  }
  ready_.clear();
}

base::Result<> Producer::hand_over(Lane& lane, const schemas::Record& record) {
  rd_kafka_headers_t* headers = record.headers.empty() ? nullptr : rd_kafka_headers_new(record.headers.size());
  for (const auto& [name, value] : record.headers) {
    rd_kafka_header_add(headers, name.data(), std::ssize(name), value.data(), std::ssize(value));
  }
  // The value is not copied. Its wave stays until it is delivered.
  const auto bytes = [](std::string_view text) { return text.empty() ? nullptr : const_cast<char*>(text.begin()); };
  const rd_kafka_vu_t fields[] = {
      {RD_KAFKA_VTYPE_RKT, {.rkt = lane.topic}},
      {RD_KAFKA_VTYPE_PARTITION, {.i32 = lane.partition}},
      {RD_KAFKA_VTYPE_KEY, {.mem = {bytes(record.key), record.key.size()}}},
      {RD_KAFKA_VTYPE_VALUE, {.mem = {bytes(record.value), record.value.size()}}},
      {RD_KAFKA_VTYPE_OPAQUE, {.ptr = &lane}},
      {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}},
  };
  rd_kafka_error_t* error = rd_kafka_produceva(client_.get(), fields, std::size(fields));
  if (error == nullptr) {
    ++lane.in_flight;
    return {};
  }
  const rd_kafka_resp_err_t code = rd_kafka_error_code(error);
  rd_kafka_error_destroy(error);
  if (headers != nullptr) rd_kafka_headers_destroy(headers);
  return failure(code, fmt::format("write to topic {}", rd_kafka_topic_name(lane.topic)));
}

void Producer::retire_wave(Lane& lane) {
  Wave wave = std::move(lane.waves.front());
  lane.waves.pop_front();
  if (!lane.waves.empty()) ready_.push_back(&lane);
  queued_bytes_ -= wave.bytes().size();
  if (spare_waves_.size() == kSpareWaves || wave.bytes().size() > kBatchBytes) return;
  wave.clear();
  spare_waves_.push_back(std::move(wave));
}

base::Result<int64_t> Producer::send_and_wait(Topic topic, const schemas::Record& record, base::Millis timeout) {
  awaited_offset_.reset();
  const base::Instant deadline = base::now() + timeout;
  for (bool queued = false; !awaited_offset_;) {
    if (!queued) {
      WT_ASSIGN(queued, send(topic, record, kAwaitedTag));
    }
    WT_TRY(poll(base::Millis(50)));
    if (!awaited_offset_ && base::now() > deadline) {
      error_ =
          failure(RD_KAFKA_RESP_ERR__TIMED_OUT, fmt::format("write to topic {}", rd_kafka_topic_name(topic))).error();
      return base::Failure(*error_);
    }
  }
  return *awaited_offset_;
}

base::Result<> Producer::poll(base::Millis timeout) {
  dispatch();
  while (rd_kafka_event_t* event = rd_kafka_queue_poll(reports_.get(), static_cast<int>(timeout.count()))) {
    const rd_kafka_message_t* messages[kReportsPerRead];
    while (const size_t count = rd_kafka_event_message_array(event, messages, kReportsPerRead)) {
      for (const rd_kafka_message_t* message : std::span(messages, count)) delivered(*message);
    }
    rd_kafka_event_destroy(event);
    timeout = {};
  }
  dispatch();
  char reason[256];
  if (!error_ && rd_kafka_fatal_error(client_.get(), reason, sizeof reason) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    error_ = base::transient("the producer failed: {}", reason).error();
  }
  if (error_) return base::Failure(*error_);
  return {};
}

void Producer::delivered(const rd_kafka_message_t& message) {
  if (error_) return;
  // An idempotent producer reports a partition's successes in order.
  Lane& lane = *static_cast<Lane*>(message._private);
  const std::span<const uintptr_t> tags = lane.waves.front().tags();
  const uintptr_t tag = tags[tags.size() - lane.in_flight];
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    error_ = failure(message.err, fmt::format("write to topic {}", rd_kafka_topic_name(message.rkt))).error();
  } else if (message.offset < 0) {
    // A broker can accept a retry without remembering where the first try went.
    error_ =
        base::transient("the broker gave no offset for a record of topic {}", rd_kafka_topic_name(message.rkt)).error();
  } else if (tag == kAwaitedTag) {
    awaited_offset_ = message.offset;
  } else if (on_delivery_) {
    on_delivery_(tag, message.offset);
  }
  if (!error_ && --lane.in_flight == 0) retire_wave(lane);
}

}  // namespace stream
