#include "stream/native/fetch_queue.h"

namespace stream::native {
namespace {

bool append_records(const broker::Batch& batch, const ConsumerRecord& common, RecordBatch& decoded) {
  if (batch.header.is_control()) return true;
  std::string_view bytes = batch.body;
  if (batch.header.compression() != broker::Compression::kNone) {
    auto unpacked = broker::decompress(batch.header.compression(), batch.body, broker::kMaxUnpackedBytes);
    if (!unpacked) return false;
    bytes = decoded.buffers.emplace_back(*std::move(unpacked));
  }
  base::ByteReader in(bytes);
  if (decoded.records.empty()) decoded.records.reserve(std::min<size_t>(batch.header.record_count, bytes.size()));
  broker::Record record;
  for (int32_t index = 0; index < batch.header.record_count; ++index) {
    if (!broker::read_record(in, batch.header, record)) return false;
    decoded.records.push_back({common.partition, record.offset.value, record.timestamp, record.key, record.value,
                               record.headers, common.topic});
  }
  return true;
}

size_t bytes_of(const FetchQueue::Item& item) {
  // So that many tiny batches count for what they take.
  constexpr size_t kBookkeepingBytes = 256;
  const auto* batches = std::get_if<std::shared_ptr<FetchedBatches>>(&item.content);
  return kBookkeepingBytes + (batches == nullptr ? 0 : (*batches)->size());
}

}  // namespace

std::shared_ptr<const DecodedBatches> FetchedBatches::decode() {
  const std::scoped_lock lock(mutex_);
  if (auto shared = decoded_.lock()) return shared;
  const auto decoded = std::make_shared<DecodedBatches>();
  decoded->frame = frame_;
  const ConsumerRecord common{.partition = partition_.partition,
                              .topic = decoded->buffers.emplace_back(partition_.topic)};
  for (std::string_view rest = bytes_; !rest.empty();) {
    const std::optional<broker::Batch> batch = broker::Batch::parse(rest);
    const size_t intact_records = decoded->records.size();
    if (!batch || !append_records(*batch, common, *decoded)) {
      decoded->records.resize(intact_records);
      decoded->ends_at_damage = true;
      break;
    }
    rest.remove_prefix(batch->header.total_bytes());
  }
  decoded_ = decoded;
  return decoded;
}

void FetchQueue::push(Item item) {
  {
    const std::scoped_lock lock(mutex_);
    bytes_ += bytes_of(item);
    items_.push_back(std::move(item));
    if (bytes_ >= limit_) full_ = true;
  }
  signal_->raise();
}

std::optional<FetchQueue::Item> FetchQueue::pop(bool& gained_room) {
  const std::scoped_lock lock(mutex_);
  if (items_.empty()) return std::nullopt;
  Item item = std::move(items_.front());
  items_.pop_front();
  bytes_ -= bytes_of(item);
  gained_room = bytes_ <= limit_ / 2 && full_.exchange(false);
  return item;
}

}  // namespace stream::native
