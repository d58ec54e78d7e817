#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/files/descriptor.h"
#include "base/files/disk.h"
#include "base/net/address.h"
#include "base/net/tls.h"
#include "base/tasks/event_loop.h"

namespace base {

/// A TCP connection, perhaps under TLS, that never blocks. Transfers return the bytes moved, which is zero if they have
/// to wait, and nothing once the connection has ended. Destroying it closes the connection and drops the waiting tasks.
class Socket {
 public:
  Socket(std::unique_ptr<EventLoop::Watch> watch, std::string peer_host)
      : watch_(std::move(watch)), peer_host_(std::move(peer_host)) {}

  /// From here on, all goes through TLS. With a `host`, this end is its client.
  Result<> begin_tls(Tls& tls, const std::optional<std::string>& host = std::nullopt);
  /// True once there is no handshake left to do. Until then, wait with when_readable(). Reading does it as well.
  Result<bool> complete_handshake();

  std::optional<size_t> read(std::span<char> into);
  /// With `more_follows`, a partial packet waits for the next write.
  std::optional<size_t> write(std::string_view bytes, bool more_follows);
  /// Without TLS, it sends straight from the page cache.
  std::optional<size_t> write(const FileRange& range);
  /// Tells the peer that nothing more will be written. Reading goes on.
  void close_write();

  /// Watches only the socket. Check has_decrypted() first, for bytes that TLS has already read from it.
  void when_readable(Scheduler::Task task);
  void when_writable(Scheduler::Task task) { watch_->when_writable(std::move(task)); }

  /// Whether the peer has closed its end, even if bytes from it are still unread.
  [[nodiscard]] bool peer_closed() const;
  [[nodiscard]] const std::string& peer_host() const { return peer_host_; }
  /// Null without TLS.
  [[nodiscard]] ssl_st* tls() const { return tls_.get(); }
  [[nodiscard]] bool has_decrypted() const;
  /// What was wrong with TLS, if that has ended the connection.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  /// Takes what a call of OpenSSL's has returned.
  std::optional<size_t> through_tls(int outcome);

  std::unique_ptr<EventLoop::Watch> watch_;
  std::string peer_host_;
  TlsSession tls_{nullptr, nullptr};
  bool tls_must_write_ = false;
  std::string failure_;
};

/// A listening TCP port. Clients queue from open() on.
class Listener {
 public:
  /// `flag` is the one that an error tells the user to change.
  static Result<Listener> open(EventLoop& loop, const Address& address, std::string_view flag);

  /// The next client, or nothing if none waits.
  Result<std::optional<Socket>> accept();
  void when_readable(Scheduler::Task task) { watch_->when_readable(std::move(task)); }

 private:
  Listener(EventLoop& loop, std::unique_ptr<EventLoop::Watch> watch) : loop_(&loop), watch_(std::move(watch)) {}

  EventLoop* loop_;
  std::unique_ptr<EventLoop::Watch> watch_;
};

/// Hands over each connection that a listener gets, from its creation on.
class Acceptor {
 public:
  Acceptor(Scheduler& scheduler, Listener listener, std::function<void(Socket)> accepted);

 private:
  void accept();

  Scheduler& scheduler_;
  Listener listener_;
  std::function<void(Socket)> accepted_;
  std::unique_ptr<Scheduler::Timer> retry_;
};

/// Begins a connection, and calls `done`, perhaps at once. The socket becomes writable once it has been made or has
/// failed. It fails later if what it sends goes unacknowledged for a few seconds.
void dial(EventLoop& loop, const Address& address, std::function<void(Result<Socket>)> done);

}  // namespace base
