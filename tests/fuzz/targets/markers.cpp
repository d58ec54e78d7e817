// The transactional batches of a log, as a follower takes them. Each is a byte for its producer and kind, a length, and
// a body. A marker that is read must be written as the same, and the index must agree with a plain count.

#include "base/assert.h"
#include "broker/log/transaction_index.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

using broker::Batch;
using broker::BatchHeader;
using broker::Marker;
using broker::Offset;

constexpr uint8_t kProducerBits = 3;
constexpr uint8_t kIsControlBit = 4;

void run(std::string_view input) {
  broker::TransactionIndex index;
  std::map<int64_t, Offset> open_since;
  size_t aborted = 0;
  Offset end(0);
  for (; input.size() >= 2; end = end + 1) {
    const auto choice = static_cast<uint8_t>(input[0]);
    Batch batch{{.base_offset = end, .producer_id = choice & kProducerBits, .record_count = 1},
                input.substr(2, static_cast<uint8_t>(input[1]))};
    input.remove_prefix(2 + batch.body.size());
    batch.header.attributes = BatchHeader::kTransactionalBit;
    if ((choice & kIsControlBit) != 0) batch.header.attributes |= BatchHeader::kControlBit;
    index.appended(batch, 0);
    if (const std::optional<Marker> marker = Marker::parse(batch)) {
      const std::string written = marker->encode({});
      WT_ASSERT(Marker::parse(Batch::parse(written).value()) == marker);
      if (open_since.erase(marker->producer_id) > 0 && !marker->commits) ++aborted;
    } else if (!batch.header.is_control()) {
      open_since.emplace(batch.header.producer_id, end);
    }
  }
  index.settle(end);
  Offset stable = end;
  for (const auto& [producer, since] : open_since) stable = std::min(stable, since);
  WT_ASSERT(index.last_stable_offset(end) == stable);
  WT_ASSERT(index.aborted().size() == aborted);
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const bool commits : {false, true}) {
    const std::string body = Marker{0, 0, commits, 1, 1}.encode({}).substr(BatchHeader::kBytes);
    all.push_back(std::string{0, 0, 1, 0, kIsControlBit, static_cast<char>(body.size())} + body);
  }
  return all;
}

}  // namespace

const Target kMarkers{"markers", run, seeds};

}  // namespace fuzz
