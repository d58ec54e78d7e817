#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "base/net/socket.h"
#include "broker/handlers/api.h"
#include "broker/quotas/client_throttle.h"
#include "broker/quotas/metered_request.h"
#include "broker/server/request_buffer.h"
#include "broker/server/request_memory.h"
#include "broker/server/security.h"
#include "broker/server/traffic.h"

namespace broker {

/// One client. Its requests begin in order, each once all before it are answered, except that a run of Produce
/// requests overlaps so that they share flushes. While a request must wait, nothing more is read. The same holds while
/// its user is over a quota.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  static constexpr size_t kMaxOverlappingProduces = 128;

  /// `on_close` is called when the connection ends by itself, and should let go of it.
  Connection(Services& services, base::Socket socket, const CredentialProvider* credential_provider,
             SpareBlocks& spares, RequestMemory& memory, QuotaAccounts& accounts,
             std::function<void(Connection*)> on_close);
  ~Connection() { --traffic().connections; }

  /// Sends what is ready and serves what has arrived, and arranges to be called again.
  void pump();
  void close_if_overdue(const ClientLimits& limits);

 private:
  class Slot;

  void pump_later();
  /// A task that clears `flag` and pumps, if the connection is still there.
  base::Scheduler::Task resume(bool Connection::* flag);
  /// Returns the bytes read or served, which is zero when there is nothing to do for now.
  size_t step();
  size_t receive();
  /// False while the first request waits for memory.
  bool may_read_on();
  [[nodiscard]] bool has_lease() const { return lease_ && lease_->is_granted(); }
  bool is_stalling(const ClientLimits& limits, base::Instant now);
  /// Whom a request is charged to. Empty for nobody.
  [[nodiscard]] std::string_view payer(const MeteredRequest& request) const;
  void charge(Direction direction, uint64_t bytes);
  /// Whether a quota makes it wait. If so, it arranges to be pumped again.
  bool is_throttled();
  void send_ready();
  bool send(Chunk& chunk, bool last);
  void close(std::string_view complaint = {});

  Services& services_;
  std::optional<base::Socket> socket_;
  RequestBuffer requests_;
  RequestMemory& memory_;
  std::optional<RequestMemory::Lease> lease_;  ///< For the first request.
  base::Instant paced_from_;
  size_t paced_bytes_ = 0;  ///< What has arrived since then.
  std::unique_ptr<base::Scheduler::Timer> penalty_;
  std::function<void(Connection*)> on_close_;
  std::shared_ptr<Login> login_;
  QuotaAccounts& accounts_;
  ClientThrottle throttle_;
  std::unique_ptr<base::Scheduler::Timer> throttle_timer_;
  base::Instant opened_at_;
  base::Instant read_at_;
  base::Instant served_at_;  ///< When a request last began, or a response last moved.
  bool has_asked_ = false;

  std::deque<std::shared_ptr<Slot>> unanswered_;
  size_t sent_chunks_ = 0;  ///< Of the first unanswered request's response.
  size_t sent_bytes_ = 0;   ///< Of that response's next chunk.
  bool producing_ = false;  ///< The unanswered requests are all Produce.
  bool held_ = false;       ///< The next request has had to wait.
  bool pumping_ = false;
  bool pump_posted_ = false;
  bool awaiting_input_ = false;
  bool awaiting_room_ = false;
  bool throttled_ = false;
  bool was_throttled_ = false;  ///< Since the last request began.
  bool in_penalty_ = false;     ///< The answer to a failed login waits.
};

}  // namespace broker
