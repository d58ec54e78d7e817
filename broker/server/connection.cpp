#include "broker/server/connection.h"

#include "base/logging/log.h"
#include "broker/security/login.h"
#include "broker/server/disconnect_log.h"
#include "controller/metadata/metadata.h"

namespace broker {
namespace {

/// What one connection may do before the others get a turn.
constexpr size_t kBytesPerTurn = 2 << 20;
constexpr size_t kStepsPerTurn = 64;
/// How soon a throttled connection notices that its quota has been raised.
constexpr base::Millis kThrottleRecheck{500};

}  // namespace

class Connection::Slot final : public ReplySlot {
 public:
  explicit Slot(std::weak_ptr<Connection> connection) : connection_(std::move(connection)) {}

  void send(Frame frame) override {
    response = std::move(frame);
    if (const auto connection = connection_.lock()) connection->pump_later();
  }

  void disconnect(std::string_view reason) override {
    complaint = reason;
    send({});
  }

  [[nodiscard]] int64_t fetch_allowance() const override {
    const auto connection = connection_.lock();
    return connection ? connection->throttle_.limit(Direction::kFetch).value_or(INT64_MAX) : INT64_MAX;
  }

  void charge_fetched(int64_t bytes) override {
    if (const auto connection = connection_.lock()) connection->charge(Direction::kFetch, bytes);
  }

  [[nodiscard]] int32_t throttle_time_ms() const override {
    const auto connection = connection_.lock();
    if (!connection) return 0;
    return static_cast<int32_t>(connection->throttle_.wait(connection->services_.scheduler.now()).count());
  }

  std::optional<Frame> response;
  std::string complaint;

 private:
  std::weak_ptr<Connection> connection_;
};

Connection::Connection(Services& services, base::Socket socket, const CredentialProvider* credential_provider,
                       SpareBlocks& spares, RequestMemory& memory, QuotaAccounts& accounts,
                       std::function<void(Connection*)> on_close)
    : services_(services),
      socket_(std::move(socket)),
      requests_(spares),
      memory_(memory),
      on_close_(std::move(on_close)),
      login_(std::make_shared<Login>(socket_->peer_host(), credential_provider, socket_->tls() != nullptr)),
      accounts_(accounts),
      throttle_(accounts, services.metadata.quotas()),
      opened_at_(services.scheduler.now()),
      read_at_(opened_at_),
      served_at_(opened_at_) {
  ++traffic().connections;
}

void Connection::close_if_overdue(const ClientLimits& limits) {
  if (!socket_) return;
  const base::Instant now = services_.scheduler.now();
  const bool is_in = login_->is_admitted() && (socket_->tls() == nullptr || has_asked_);
  if (!is_in && now - opened_at_ > limits.login) return close("it has not logged in");
  if (awaiting_input_ && !requests_.empty() && now - read_at_ > limits.half_sent)
    return close("it has sent only part of a request");
  if (lease_ && !has_lease() && now - read_at_ > limits.half_sent)
    return close("its request has found no memory. Fix: raise --max-request-memory");
  if (is_stalling(limits, now)) return close("its request has stalled, and others wait for its memory");
  requests_.shrink(has_lease());
  // A client that waits for its answer is not idle, unless it has stopped reading.
  if ((unanswered_.empty() || awaiting_room_) && now - served_at_ > limits.idle) close();
}

bool Connection::is_stalling(const ClientLimits& limits, base::Instant now) {
  // A large request must arrive before those that wait for its memory give up.
  constexpr size_t kMostPacedPeriods = 10;
  if (!has_lease() || now - paced_from_ < limits.stalled) return false;
  paced_from_ = now;
  const bool waits_for_disk = held_ && producing_ && !awaiting_room_;
  const size_t least = std::max(limits.least_bytes, lease_->is_own() ? 0 : lease_->bytes() / kMostPacedPeriods);
  return std::exchange(paced_bytes_, 0) < least && !waits_for_disk && lease_->is_in_demand();
}

void Connection::pump() {
  const auto keep_alive = shared_from_this();
  pumping_ = true;
  size_t bytes = 0;
  size_t progress = 1;
  for (size_t steps = 0; progress > 0 && steps < kStepsPerTurn && bytes < kBytesPerTurn; ++steps) {
    send_ready();
    progress = socket_ ? step() : 0;
    bytes += progress;
  }
  pumping_ = false;
  requests_.release_if_empty();
  if (progress > 0) pump_later();
}

void Connection::pump_later() {
  if (!pumping_ && !std::exchange(pump_posted_, true)) services_.scheduler.post(resume(&Connection::pump_posted_));
}

base::Scheduler::Task Connection::resume(bool Connection::* flag) {
  return [weak = weak_from_this(), flag] {
    if (const auto self = weak.lock()) {
      (*self).*flag = false;
      self->pump();
    }
  };
}

size_t Connection::step() {
  if (!login_->failure().empty()) {
    if (unanswered_.empty()) close(login_->failure());
    return 0;
  }
  if (is_throttled()) return 0;
  const auto request = requests_.first(login_->is_admitted());
  if (!request) {
    close(request.error().text());
    return 0;
  }
  if (!*request) return receive();

  const bool produce = is_produce(**request);
  if (!unanswered_.empty() && !(produce && producing_ && unanswered_.size() < kMaxOverlappingProduces)) {
    held_ = true;
    if (is_api_versions(**request) && unanswered_.back()->end_wait) std::exchange(unanswered_.back()->end_wait, {})();
    return 0;
  }
  if (!std::exchange(has_asked_, true) && socket_->tls() != nullptr)
    login_->certify(base::certified_name(*socket_->tls()));
  const std::optional<MeteredRequest> metered = MeteredRequest::parse(**request);
  if (metered) {
    throttle_.begin(payer(*metered), metered->direction, services_.scheduler.now());
    if (is_throttled()) return 0;
  }
  // With acks=0 a client may close as soon as it has sent its records, and a quota must not lose them.
  held_ |= std::exchange(was_throttled_, false) && (!metered || metered->wants_response);
  // A client that has gone while its request waited may have a successor, which would not expect these records.
  if (std::exchange(held_, false) && socket_->peer_closed()) {
    close();
    return 0;
  }
  producing_ = produce;
  ++traffic().requests;
  unanswered_.push_back(std::make_shared<Slot>(weak_from_this()));
  served_at_ = services_.scheduler.now();
  if (metered && produce) charge(Direction::kProduce, (*request)->size());
  dispatch(services_, **request, login_, unanswered_.back());
  requests_.drop_first();
  lease_.reset();
  return (*request)->size();
}

std::string_view Connection::payer(const MeteredRequest& request) const {
  if (login_->is_required()) return login_->is_admitted() ? std::string_view(login_->caller().user) : "";
  // A client could lie about its name, but without authentication it could as well remove the quota.
  return request.is_own ? controller::kBuiltInUser : controller::kAnonymousUser;
}

void Connection::charge(Direction direction, uint64_t bytes) {
  const base::Instant now = services_.scheduler.now();
  const base::Millis wait = throttle_.charge(direction, bytes, now);
  if (wait == base::Millis(0)) return;
  Traffic::Throttling& counts =
      direction == Direction::kProduce ? traffic().throttled_produces : traffic().throttled_fetches;
  ++counts.requests;
  counts.milliseconds += wait.count();
  if (accounts_.is_time_to_report(throttle_.user(), now)) {
    base::log_info("User {} is throttled, since it has reached its {} quota", throttle_.user(),
                   controller::direction_name(direction));
  }
}

bool Connection::is_throttled() {
  if (throttled_) return true;
  const base::Instant now = services_.scheduler.now();
  // The client is not to blame for the time in which nothing was read.
  if (std::exchange(throttle_timer_, nullptr)) read_at_ = now;
  const base::Millis wait = throttle_.wait(now);
  if (wait == base::Millis(0)) return false;
  throttle_timer_ = services_.scheduler.at(now + std::min(wait, kThrottleRecheck), resume(&Connection::throttled_));
  throttled_ = was_throttled_ = true;
  return true;
}

bool Connection::may_read_on() {
  if (lease_ || !requests_.needs_lease()) return !lease_ || has_lease();
  const auto start_pacing = [this] {
    paced_from_ = services_.scheduler.now();
    paced_bytes_ = 0;
  };
  start_pacing();
  lease_.emplace(memory_, requests_.lease_bytes(), requests_.is_own(), [this, start_pacing] {
    start_pacing();
    pump_later();
  });
  if (!has_lease()) requests_.shrink(false);
  return has_lease();
}

size_t Connection::receive() {
  if (awaiting_input_ || !may_read_on()) return 0;
  const std::span<char> room = requests_.room(has_lease());
  const std::optional<size_t> count = room.empty() ? std::nullopt : socket_->read(room);
  if (!count) {
    close(room.empty() ? "there is no memory for its request" : socket_->failure());
    return 0;
  }
  requests_.filled(*count);
  paced_bytes_ += *count;
  if (*count > 0) read_at_ = services_.scheduler.now();
  traffic().received_bytes += *count;
  if (*count == 0) {
    awaiting_input_ = true;
    socket_->when_readable(resume(&Connection::awaiting_input_));
  }
  return *count;
}

void Connection::send_ready() {
  if (login_->is_slowed() && !penalty_) {
    in_penalty_ = true;
    penalty_ = services_.scheduler.at(services_.scheduler.now() + LoginThrottle::kPerFailure,
                                      resume(&Connection::in_penalty_));
  }
  while (socket_ && !in_penalty_ && !awaiting_room_ && !unanswered_.empty() && unanswered_.front()->response) {
    const std::shared_ptr<Slot> slot = unanswered_.front();
    if (!slot->complaint.empty()) return close(slot->complaint);
    Frame& frame = *slot->response;
    for (; sent_chunks_ < frame.size(); ++sent_chunks_) {
      if (!send(frame[sent_chunks_], sent_chunks_ + 1 == frame.size())) return;
      sent_bytes_ = 0;
    }
    sent_chunks_ = 0;
    frame.clear();
    unanswered_.pop_front();
  }
}

/// Whether all of the chunk has gone out.
bool Connection::send(Chunk& chunk, bool last) {
  while (sent_bytes_ < chunk.bytes.size() || chunk.range.size > 0) {
    const std::string_view bytes = std::string_view(chunk.bytes).substr(sent_bytes_);
    const std::optional<size_t> count =
        bytes.empty() ? socket_->write(chunk.range) : socket_->write(bytes, !last || chunk.range.size > 0);
    if (!count) {
      close();
      return false;
    }
    if (*count == 0) {
      awaiting_room_ = true;
      socket_->when_writable(resume(&Connection::awaiting_room_));
      return false;
    }
    traffic().sent_bytes += *count;
    served_at_ = services_.scheduler.now();
    if (bytes.empty()) {
      chunk.range.position += *count;
      chunk.range.size -= *count;
    } else {
      sent_bytes_ += *count;
    }
  }
  return true;
}

void Connection::close(std::string_view complaint) {
  if (!complaint.empty()) log_disconnect("from", socket_->peer_host(), complaint);
  socket_.reset();
  lease_.reset();
  unanswered_.clear();
  on_close_(this);
}

}  // namespace broker
