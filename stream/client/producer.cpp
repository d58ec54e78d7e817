#include "stream/client/producer.h"

#include "stream/client/errors.h"

namespace stream {
namespace {

constexpr uintptr_t kAwaitedTag = UINTPTR_MAX;
constexpr size_t kQueueBytes = 16 << 20;
constexpr size_t kBatchBytes = 512 << 10;
/// More than a batch's header and one record's lengths take.
constexpr size_t kFramingBytes = 256;
constexpr size_t kHeaderFramingBytes = 10;

std::optional<std::string_view> nullable(const schemas::Record& record, std::string_view bytes) {
  return (record.keeps_empty ? bytes.data() == nullptr : bytes.empty()) ? std::nullopt : std::optional(bytes);
}

}  // namespace

Producer::Topic Producer::topic(const std::string& name) {
  return &topics_.try_emplace(name, TopicQueues{name}).first->second;
}

base::Result<bool> Producer::send(Topic topic, const schemas::Record& record, uintptr_t tag) {
  if (error_) return base::Failure(*error_);
  size_t most_bytes = kFramingBytes + record.key.size() + record.value.size();
  headers_.clear();
  for (const auto& [name, value] : record.headers) {
    headers_.push_back({name, record.keeps_empty ? nullable(record, value) : value});
    most_bytes += kHeaderFramingBytes + name.size() + value.size();
  }
  if (std::cmp_greater(most_bytes, record_limit_)) {
    return base::fail("it is larger than the limit of {:.4g} MB for a record",
                      static_cast<double>(record_limit_) / (1 << 20));
  }
  if (queued_bytes_ > kQueueBytes) return false;

  while (std::ssize(topic->partitions) <= record.partition) {
    topic->partitions.push_back({{topic->name, static_cast<int32_t>(topic->partitions.size())}});
  }
  PartitionQueue& queue = topic->partitions[record.partition];
  if (queue.batches.empty()) ready_.push_back(&queue);
  const bool has_open_batch = queue.batches.size() > (queue.in_flight ? 1 : 0);
  if (!has_open_batch || queue.batches.back().bytes + most_bytes > kBatchBytes) {
    // A partition that has filled one batch is likely to fill the next.
    queue.batches.emplace_back().records.reserve(has_open_batch ? kBatchBytes : 0);
  }
  Batch& batch = queue.batches.back();
  batch.records.add(nullable(record, record.key), nullable(record, record.value), base::unix_ms(), headers_);
  batch.tags.push_back(tag);
  queued_bytes_ += batch.records.records().size() - std::exchange(batch.bytes, batch.records.records().size());
  return true;
}

void Producer::dispatch() {
  if (ready_.empty()) return;
  std::vector<BatchSender::Batch> batches;
  batches.reserve(ready_.size());
  for (PartitionQueue* queue : ready_) {
    queue->in_flight = true;
    batches.push_back({queue->partition, std::exchange(queue->batches.front().records, {}), queue});
  }
  ready_.clear();
  sender_->send(std::move(batches));
}

void Producer::acknowledge(const BatchSender::Acknowledgement& acknowledgement) {
  PartitionQueue& queue = *static_cast<PartitionQueue*>(acknowledgement.context);
  if (acknowledgement.offset < 0) {
    // A broker can accept a retry without remembering where the first try went.
    error_ = base::transient("the broker gave no offset for a record of topic {}", queue.partition.topic).error();
    return;
  }
  const Batch& batch = queue.batches.front();
  int64_t offset = acknowledgement.offset;
  for (const uintptr_t tag : std::span(batch.tags).subspan(queue.acknowledged, acknowledgement.count)) {
    if (tag == kAwaitedTag) {
      awaited_offset_ = offset;
      --awaited_;
    } else if (on_delivery_) {
      on_delivery_(tag, offset);
    }
    ++offset;
  }
  queue.acknowledged += acknowledgement.count;
  if (queue.acknowledged < batch.tags.size()) return;
  queued_bytes_ -= batch.bytes;
  queue.batches.pop_front();
  queue.in_flight = false;
  queue.acknowledged = 0;
  if (!queue.batches.empty()) ready_.push_back(&queue);
}

base::Result<> Producer::poll(base::Millis timeout) {
  if (error_) return base::Failure(*error_);
  dispatch();
  acknowledgements_.clear();
  const base::Result<> polled = sender_->poll(timeout, acknowledgements_);
  for (const BatchSender::Acknowledgement& acknowledgement : acknowledgements_) {
    if (!error_) acknowledge(acknowledgement);
  }
  if (!polled && !error_) error_ = polled.error();
  if (error_) return base::Failure(*error_);
  dispatch();
  return {};
}

base::Result<int64_t> Producer::send_and_wait(Topic topic, const schemas::Record& record, base::Millis timeout) {
  return send_and_wait(topic, std::span(&record, 1), timeout);
}

base::Result<int64_t> Producer::send_and_wait(Topic topic, std::span<const schemas::Record> records,
                                              base::Millis timeout) {
  const base::Instant deadline = base::now() + timeout;
  while (!records.empty() || awaited_ > 0) {
    for (; !records.empty(); records = records.subspan(1), ++awaited_) {
      WT_ASSIGN(const bool queued, send(topic, records.front(), kAwaitedTag));
      if (!queued) break;
    }
    WT_TRY(poll(std::chrono::ceil<base::Millis>(deadline - base::now())));
    if ((!records.empty() || awaited_ > 0) && base::now() >= deadline) {
      error_ = no_answer("write to topic " + topic->name).error();
      return base::Failure(*error_);
    }
  }
  return awaited_offset_;
}

}  // namespace stream
