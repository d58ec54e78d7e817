#include "stream/rdkafka/rdkafka_sender.h"

#include <array>

namespace stream::rdkafka {
namespace {

constexpr size_t kReportsPerRead = 256;

const Settings kProducerSettings = {
    {"enable.idempotence", "true"},
    {"enable.gapless.guarantee", "true"},
    // With any timeout, librdkafka can give up on one record and still append the next.
    {"message.timeout.ms", "0"},
    {"retry.backoff.ms", "50"},
    {"linger.ms", "1"},
    {"batch.size", "524288"},
    {"batch.num.messages", "1000000"},
    {"compression.type", "lz4"},
    // The Producer limits what is queued, well below this and the default limit on its bytes.
    {"queue.buffering.max.messages", "10000000"},
};

/// librdkafka takes records one at a time, and makes batches of them again.
class RecordSender final : public BatchSender {
 public:
  RecordSender(Owned<rd_kafka_t> handle, OnReady on_ready)
      : signal_(std::move(on_ready)), handle_(std::move(handle)), reports_(rd_kafka_queue_get_main(handle_.get())) {
    signal_when_ready(reports_.get(), &signal_);
  }

  ~RecordSender() override {
    signal_when_ready(reports_.get(), nullptr);
    rd_kafka_purge(handle_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  }

  void send(std::vector<Batch> batches) override {
    for (Batch& batch : batches) {
      const auto unacknowledged = static_cast<size_t>(batch.records.count());
      InFlight& sent = in_flight_[batch.context];
      sent = {std::move(batch), unacknowledged};
      if (const base::Result<> taken = error_ ? base::Result<>() : hand_over(sent); !taken) error_ = taken.error();
    }
  }

  base::Result<> poll(base::Millis timeout, std::vector<Acknowledgement>& acknowledged) override {
    const base::Instant deadline = base::now() + timeout;
    do {
      signal_.clear();
      take_reports(acknowledged);
    } while (!error_ && acknowledged.empty() && signal_.wait_until(deadline));
    char reason[256];
    if (!error_ && rd_kafka_fatal_error(handle_.get(), reason, sizeof reason) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      error_ = base::transient("the producer failed: {}", reason).error();
    }
    if (error_) return base::Failure(*error_);
    return {};
  }

 private:
  struct InFlight {
    Batch batch;  ///< librdkafka borrows the values.
    size_t unacknowledged = 0;
  };

  base::Result<> hand_over(InFlight& sent) {
    const auto& [name, partition] = sent.batch.partition;
    Owned<rd_kafka_topic_t>& topic = topics_[name];
    if (!topic) topic.reset(rd_kafka_topic_new(handle_.get(), name.c_str(), nullptr));
    if (!topic) return failure(rd_kafka_last_error(), "open topic " + name);
    const auto start = [](std::optional<std::string_view> bytes) {
      return bytes ? const_cast<char*>(bytes->begin()) : nullptr;
    };
    base::ByteReader records(sent.batch.records.records());
    for (broker::Record record; !records.rest().empty() && broker::read_record(records, {}, record);) {
      rd_kafka_headers_t* headers = nullptr;
      broker::for_each_header(record.headers, [&](const broker::RecordHeader& header) {
        constexpr size_t kUsualHeaders = 2;
        if (headers == nullptr) headers = rd_kafka_headers_new(kUsualHeaders);
        rd_kafka_header_add(headers, header.name.data(), std::ssize(header.name), start(header.value),
                            std::ssize(header.value.value_or("")));
      });
      const rd_kafka_vu_t fields[] = {
          {RD_KAFKA_VTYPE_RKT, {.rkt = topic.get()}},
          {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
          {RD_KAFKA_VTYPE_KEY, {.mem = {start(record.key), record.key.value_or("").size()}}},
          {RD_KAFKA_VTYPE_VALUE, {.mem = {start(record.value), record.value.value_or("").size()}}},
          {RD_KAFKA_VTYPE_OPAQUE, {.ptr = &sent}},
          {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}},
      };
      rd_kafka_error_t* error = rd_kafka_produceva(handle_.get(), fields, std::size(fields));
      if (error == nullptr) continue;
      const rd_kafka_resp_err_t code = rd_kafka_error_code(error);
      rd_kafka_error_destroy(error);
      if (headers != nullptr) rd_kafka_headers_destroy(headers);
      return failure(code, "write to topic " + name);
    }
    return {};
  }

  void take_reports(std::vector<Acknowledgement>& acknowledged) {
    std::array<const rd_kafka_message_t*, kReportsPerRead> reports{};
    while (const Owned<rd_kafka_event_t> event{rd_kafka_queue_poll(reports_.get(), 0)}) {
      while (const size_t count = rd_kafka_event_message_array(event.get(), reports.data(), reports.size())) {
        for (const rd_kafka_message_t* report : std::span(reports).first(count)) take_report(*report, acknowledged);
      }
    }
  }

  /// An idempotent producer reports a partition's successes in order.
  void take_report(const rd_kafka_message_t& report, std::vector<Acknowledgement>& acknowledged) {
    if (error_) return;
    if (report.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      error_ = failure(report.err, fmt::format("write to topic {}", rd_kafka_topic_name(report.rkt))).error();
      return;
    }
    InFlight& sent = *static_cast<InFlight*>(report._private);
    void* context = sent.batch.context;
    Acknowledgement* last = acknowledged.empty() ? nullptr : &acknowledged.back();
    if (last != nullptr && last->context == context && std::cmp_equal(last->offset + last->count, report.offset)) {
      ++last->count;
    } else {
      acknowledged.push_back({context, report.offset, 1});
    }
    if (--sent.unacknowledged == 0) in_flight_.erase(context);
  }

  ReadySignal signal_;
  std::map<void*, InFlight> in_flight_;  ///< By context. It outlives the handle.
  std::optional<base::Error> error_;
  Owned<rd_kafka_t> handle_;
  Owned<rd_kafka_queue_t> reports_;
  std::map<std::string, Owned<rd_kafka_topic_t>> topics_;
};

}  // namespace

base::Result<std::unique_ptr<BatchSender>> open_batch_sender(const Endpoint& endpoint, OnReady on_ready) {
  WT_ASSIGN(auto handle, make_handle(RD_KAFKA_PRODUCER, endpoint, kProducerSettings,
                                     [](rd_kafka_conf_t* conf) { rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR); }));
  return std::make_unique<RecordSender>(std::move(handle), std::move(on_ready));
}

}  // namespace stream::rdkafka
