#include "tests/support/transactional_producer.h"

#include <array>
#include <stdexcept>

namespace support {
namespace {

constexpr int kTransactionWaitMs = 60'000;

void throw_if_failed(rd_kafka_error_t* error) {
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> owned(error, rd_kafka_error_destroy);
  if (owned) throw std::runtime_error(rd_kafka_error_string(error));
}

void throw_if_failed(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(error));
}

}  // namespace

TransactionalProducer::TransactionalProducer(const std::string& brokers, const std::string& id) {
  std::array<char, 512> why{};
  rd_kafka_conf_t* settings = rd_kafka_conf_new();
  rd_kafka_conf_set(settings, "bootstrap.servers", brokers.c_str(), nullptr, 0);
  rd_kafka_conf_set(settings, "transactional.id", id.c_str(), nullptr, 0);
  handle_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, settings, why.data(), why.size()));
  if (!handle_) throw std::runtime_error(why.data());
  throw_if_failed(rd_kafka_init_transactions(handle_.get(), kTransactionWaitMs));
}

void TransactionalProducer::begin(const std::string& topic, const std::vector<std::string>& values) {
  throw_if_failed(rd_kafka_begin_transaction(handle_.get()));
  for (std::string value : values) {
    throw_if_failed(rd_kafka_producev(handle_.get(), RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_PARTITION, 0,
                                      RD_KAFKA_VTYPE_VALUE, value.data(), value.size(), RD_KAFKA_VTYPE_MSGFLAGS,
                                      RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_END));
  }
  throw_if_failed(rd_kafka_flush(handle_.get(), kTransactionWaitMs));
}

void TransactionalProducer::commit() {
  throw_if_failed(rd_kafka_commit_transaction(handle_.get(), kTransactionWaitMs));
}

void TransactionalProducer::abort() { throw_if_failed(rd_kafka_abort_transaction(handle_.get(), kTransactionWaitMs)); }

}  // namespace support
