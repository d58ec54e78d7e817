#include "broker/producer_ids.h"

#include "base/bytes.h"
#include "broker/cluster/controller_link.h"

namespace broker {

void ProducerIds::next(Done done) {
  waiting_.push_back(std::move(done));
  serve();
}

void ProducerIds::serve() {
  for (; !waiting_.empty() && next_ < end_; waiting_.pop_front()) waiting_.front()(next_++);
  if (!waiting_.empty()) reserve_ahead();
}

void ProducerIds::reserve_ahead() {
  if (next_ < end_ || std::exchange(reserving_, true)) return;
  link_.ask(controller::ReserveProducerIds{}, [this](const controller::Decided<std::string>& first) {
    reserving_ = false;
    if (!first) {
      for (const Done& done : std::exchange(waiting_, {})) done(std::nullopt);
      return;
    }
    next_ = base::ByteReader(*first).read<int64_t>();
    end_ = next_ + controller::ReserveProducerIds::kCount;
    serve();
  });
}

}  // namespace broker
