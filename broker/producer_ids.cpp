#include "broker/producer_ids.h"

#include "controller/controller.h"

namespace broker {

void ProducerIds::next(const std::function<void(std::optional<int64_t>)>& done) {
  constexpr int64_t kBlockSize = 1000;
  if (next_ < end_) return done(next_++);
  const auto block = std::make_shared<std::optional<int64_t>>();
  controller_.change(
      [this, block](controller::Proposal& proposal) {
        // A caller further up the queue may have fetched a block by now.
        if (next_ == end_) *block = proposal.reserve_producer_ids(kBlockSize);
      },
      [this, block, done](const controller::Decided<>& outcome) {
        if (!outcome) return done(std::nullopt);
        if (*block) {
          next_ = **block;
          end_ = next_ + kBlockSize;
        }
        done(next_++);
      });
}

}  // namespace broker
