#include "tests/bench/transactions/producer.h"

#include <algorithm>
#include <random>

#include "tests/support/expect.h"

namespace bench {
namespace {

constexpr int kTimeoutMs = 120'000;

void check(rd_kafka_error_t* error) {
  if (error == nullptr) return;
  const std::string text = rd_kafka_error_string(error);
  rd_kafka_error_destroy(error);
  throw std::runtime_error(text);
}

void check(rd_kafka_resp_err_t code) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(code));
}

void note_failure(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* /*opaque*/) {
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) *static_cast<rd_kafka_resp_err_t*>(message->_private) = message->err;
}

}  // namespace

Producer::Producer(const std::string& brokers, const std::string& topic, const std::string& transactional_id)
    : value_(kRecordBytes, ' ') {
  std::ranges::generate(value_, std::minstd_rand());
  stream::Settings settings = {{"enable.idempotence", "true"}, {"socket.nagle.disable", "true"}};
  if (!transactional_id.empty()) settings["transactional.id"] = transactional_id;
  handle_ = support::must(stream::rdkafka::make_handle(
      RD_KAFKA_PRODUCER, {brokers, {}}, settings, [](auto* conf) { rd_kafka_conf_set_dr_msg_cb(conf, note_failure); }));
  topic_.reset(rd_kafka_topic_new(handle_.get(), topic.c_str(), nullptr));
  // The first write waits for connections and metadata, which is not to be measured.
  if (transactional_id.empty()) {
    write(kPartitions);
    return;
  }
  check(rd_kafka_init_transactions(handle_.get(), kTimeoutMs));
  begin();
  write(kPartitions);
  commit();
}

void Producer::begin() { check(rd_kafka_begin_transaction(handle_.get())); }

void Producer::write(int64_t records) {
  for (const int64_t end = written_ + records; written_ < end;) {
    if (rd_kafka_produce(topic_.get(), static_cast<int32_t>(written_ % kPartitions), 0, value_.data(), value_.size(),
                         nullptr, 0, &failure_) == 0) {
      ++written_;
    } else if (rd_kafka_last_error() == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      rd_kafka_poll(handle_.get(), 1);
    } else {
      check(rd_kafka_last_error());
    }
  }
  check(rd_kafka_flush(handle_.get(), kTimeoutMs));
  check(failure_);
}

void Producer::commit() { check(rd_kafka_commit_transaction(handle_.get(), kTimeoutMs)); }

}  // namespace bench
