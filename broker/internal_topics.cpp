#include "broker/internal_topics.h"

#include "broker/replication/partition.h"

namespace broker {
namespace {

constexpr uint64_t kReadBytes = 1 << 20;

base::Failure unsound_batch(Partition& partition, Offset offset) {
  return damaged_log(partition.log().folder() + "/", fmt::format("there is no sound batch at offset {}", offset));
}

}  // namespace

base::Result<> read_committed_batches(Partition& partition, const BatchVisitor& visit) {
  for (Offset next(0); next < partition.high_watermark();) {
    WT_ASSIGN(next, read_some_committed_batches(partition, next, kReadBytes, visit));
  }
  return {};
}

base::Result<Offset> read_some_committed_batches(Partition& partition, Offset from, uint64_t max_bytes,
                                                 const BatchVisitor& visit) {
  Log& log = partition.log();
  Offset next = std::max(from, log.start_offset());
  if (next >= partition.high_watermark()) return next;
  WT_ASSIGN(const std::string bytes, log.read_checked(next, partition.high_watermark(), max_bytes, true));
  std::string_view rest = bytes;
  do {
    const std::optional<Batch> batch = Batch::parse(rest);
    if (!batch) return unsound_batch(partition, next);
    WT_TRY(visit(*batch));
    next = batch->header.next_offset();
    rest.remove_prefix(batch->header.total_bytes());
  } while (!rest.empty());
  return next;
}

base::Result<> read_records(Partition& partition, const Batch& batch,
                            const std::function<base::Result<>(const Record&)>& visit) {
  base::Result<> outcome;
  const Answer<> framed = for_each_record(batch, [&](const Record& record) {
    if (outcome) outcome = visit(record);
  });
  return framed ? outcome : unsound_batch(partition, batch.header.base_offset);
}

}  // namespace broker
