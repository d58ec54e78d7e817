#pragma once

#include <deque>

#include "base/net/socket.h"
#include "stream/native/scram_login.h"
#include "stream/native/wire.h"

namespace stream::native {

/// How a node's client shows who it is, and whom it trusts.
struct Credentials {
  std::shared_ptr<base::Tls> tls;  ///< Null for none.
  std::string user;
  std::string password;  ///< Empty for no login.
};

/// One connection to a broker, which answers its requests in order. It lives on the loop's thread. Each request's
/// callback is called once, in a later task, unless the loop stops first.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using OnFrame = std::function<void(const Answer<std::shared_ptr<const std::string>>&)>;

  /// Dials `target`, to reach the broker that the cluster and its certificate know by `address`. `credentials` must
  /// outlive it. Requests wait until it has connected and logged in.
  static std::shared_ptr<Connection> open(base::EventLoop& loop, base::Address address, const base::Address& target,
                                          const Credentials& credentials);

  /// `wait` is how long the broker may rightly hold the request, as it does a fetch at the end of a log.
  void send(std::string frame, base::Millis wait, OnFrame done);
  /// Has the broker answer a waiting fetch now.
  void end_wait();
  /// Fails every request that is unanswered.
  void close(std::string_view reason = {});

  [[nodiscard]] const base::Address& address() const { return address_; }
  [[nodiscard]] bool is_closed() const { return closed_; }
  [[nodiscard]] bool is_idle() const { return !closed_ && unanswered_.empty() && held_.empty(); }
  /// When it was opened or given work, or a byte last moved.
  [[nodiscard]] base::Instant active_at() const { return active_at_; }
  /// The `wait` of the request whose response is next.
  [[nodiscard]] base::Millis allowed_wait() const;

 private:
  struct Request {
    std::string frame;
    base::Millis wait{};
    OnFrame done;
  };

  Connection(base::EventLoop& loop, base::Address address, const Credentials& credentials)
      : loop_(loop), address_(std::move(address)), credentials_(credentials), active_at_(loop.now()) {}

  /// A task that calls `step`, if the connection is still open.
  base::Scheduler::Task later(void (Connection::*step)());
  void connected(base::Result<base::Socket> socket);
  void complete_handshake();
  void log_in();
  void authenticate(std::string token, std::function<void(std::string_view)> next);
  void become_ready();
  void transmit(Request request);
  void write();
  void resume_writing();
  void read();
  /// False if there is nothing to read for now, or the connection has closed.
  bool read_into(std::span<char> room);

  base::EventLoop& loop_;
  const base::Address address_;
  const Credentials& credentials_;
  std::optional<base::Socket> socket_;
  std::optional<ScramLogin> login_;
  bool ready_ = false;
  bool closed_ = false;
  base::Instant active_at_;

  std::deque<Request> held_;        ///< Until it is ready.
  std::deque<Request> unanswered_;  ///< Their frames have moved to `unsent_`.
  std::deque<std::string> unsent_;
  size_t sent_bytes_ = 0;  ///< Of the first of those.
  bool awaiting_room_ = false;

  std::array<char, sizeof(int32_t)> size_{};
  std::shared_ptr<std::string> incoming_;  ///< Null while its size is being read.
  size_t filled_ = 0;                      ///< Of the size, or of the frame.
};

}  // namespace stream::native
