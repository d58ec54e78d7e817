#include "base/net/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/logging/log.h"
#include "base/text/text.h"

namespace base {
namespace {

constexpr size_t kTlsRecordBytes = 16 << 10;

int tls_size(size_t bytes) { return static_cast<int>(std::min(bytes, kTlsRecordBytes)); }

std::optional<size_t> transferred(ssize_t count) {
  if (count > 0) return count;
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  return std::nullopt;
}

void enable(const Descriptor& socket, int level, int option) {
  const int on = 1;
  ::setsockopt(socket.get(), level, option, &on, sizeof on);
}

using Resolved = std::shared_ptr<const addrinfo>;

/// Prefers IPv4 for a name with both kinds of address, since every client tries that.
Result<Resolved> resolve(const Address& address, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    return transient("{}: {}", address.text(), ::gai_strerror(code));
  }
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  return Resolved(std::shared_ptr<addrinfo>(found, ::freeaddrinfo), chosen == nullptr ? found : chosen);
}

Result<Socket> connect_to(EventLoop& loop, const Address& address, const Result<Resolved>& resolved) {
  // Without this timeout, a connection would wait out TCP's long retransmission backoff after a network outage.
  constexpr unsigned kUnacknowledgedMs = 3000;
  if (!resolved) return Failure(resolved.error());
  const addrinfo& peer = **resolved;
  Descriptor socket(::socket(peer.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || (::connect(socket.get(), peer.ai_addr, peer.ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return transient("cannot connect to {}: {}", address.text(), errno_text(errno));
  }
  enable(socket, IPPROTO_TCP, TCP_NODELAY);
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &kUnacknowledgedMs, sizeof kUnacknowledgedMs);
  WT_ASSIGN(auto watch, loop.watch(std::move(socket)));
  return Socket(std::move(watch), address.host);
}

Failure cannot_listen(const Address& address, std::string_view flag, int code) {
  if (code == EADDRINUSE) {
    return fail("cannot listen on {}: the port is in use", address.text())
        .fix("stop the program that holds it, or choose another port with {}", flag);
  }
  return fail("cannot listen on {}: {}", address.text(), errno_text(code))
      .fix("give {} an address of this machine and a port above 1023", flag);
}

}  // namespace

Result<> Socket::begin_tls(Tls& tls, const std::optional<std::string>& host) {
  WT_ASSIGN(tls_, host ? tls.connect(watch_->descriptor(), *host) : tls.accept(watch_->descriptor()));
  return {};
}

std::optional<size_t> Socket::through_tls(int outcome) {
  const int code = SSL_get_error(tls_.get(), outcome);
  tls_must_write_ = code == SSL_ERROR_WANT_WRITE;
  if (outcome > 0) return outcome;
  if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE) return 0;
  if (code == SSL_ERROR_SSL) failure_ = "TLS: " + tls_failure(tls_.get());
  return std::nullopt;
}

Result<bool> Socket::complete_handshake() {
  if (!tls_) return true;
  ERR_clear_error();
  const std::optional<size_t> done = through_tls(SSL_do_handshake(tls_.get()));
  if (!done) return failure_.empty() ? transient("the connection has closed") : fail("{}", failure_);
  return *done > 0;
}

void Socket::when_readable(Scheduler::Task task) {
  const bool in_handshake = tls_must_write_ && SSL_in_init(tls_.get()) != 0;
  in_handshake ? watch_->when_writable(std::move(task)) : watch_->when_readable(std::move(task));
}

bool Socket::has_decrypted() const { return tls_ && SSL_pending(tls_.get()) > 0; }

std::optional<size_t> Socket::read(std::span<char> into) {
  if (tls_) {
    ERR_clear_error();
    return through_tls(SSL_read(tls_.get(), into.data(), tls_size(into.size())));
  }
  return transferred(::recv(watch_->descriptor(), into.data(), into.size(), 0));
}

std::optional<size_t> Socket::write(std::string_view bytes, bool more_follows) {
  if (tls_) {
    ERR_clear_error();
    return through_tls(SSL_write(tls_.get(), bytes.data(), tls_size(bytes.size())));
  }
  const int flags = MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0);
  return transferred(::send(watch_->descriptor(), bytes.data(), bytes.size(), flags));
}

std::optional<size_t> Socket::write(const FileRange& range) {
  auto position = static_cast<off_t>(range.position);
  if (tls_) {
    // A write that had to wait must be repeated with the same bytes, which the file still has.
    char record[kTlsRecordBytes];
    const ssize_t count = ::pread(range.file->descriptor(), record, tls_size(range.size), position);
    return count > 0 ? write({record, static_cast<size_t>(count)}, false) : std::nullopt;
  }
  return transferred(::sendfile(watch_->descriptor(), range.file->descriptor(), &position, range.size));
}

void Socket::close_write() {
  if (tls_ && SSL_is_init_finished(tls_.get()) == 1) SSL_shutdown(tls_.get());
  ::shutdown(watch_->descriptor(), SHUT_WR);
}

bool Socket::peer_closed() const {
  pollfd question{.fd = watch_->descriptor(), .events = POLLRDHUP};
  return ::poll(&question, 1, 0) > 0;
}

Result<Listener> Listener::open(EventLoop& loop, const Address& address, std::string_view flag) {
  const Result<Resolved> resolved = resolve(address, AI_PASSIVE);
  if (!resolved) {
    return fail("cannot listen on {}", resolved.error().message)
        .fix("give {} an address of this machine, such as 127.0.0.1:{}", flag, address.port);
  }
  const Resolved& chosen = *resolved;
  Descriptor socket(::socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return cannot_listen(address, flag, errno);
  enable(socket, SOL_SOCKET, SO_REUSEADDR);
  if (::bind(socket.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    return cannot_listen(address, flag, errno);
  }
  WT_ASSIGN(auto watch, loop.watch(std::move(socket)));
  return Listener(loop, std::move(watch));
}

Result<std::optional<Socket>> Listener::accept() {
  sockaddr_storage storage{};
  auto* peer = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  Descriptor socket(::accept4(watch_->descriptor(), peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return std::nullopt;
    return transient("cannot accept a connection: {}", errno_text(errno));
  }
  enable(socket, IPPROTO_TCP, TCP_NODELAY);
  enable(socket, SOL_SOCKET, SO_KEEPALIVE);
  char host[NI_MAXHOST] = "";
  ::getnameinfo(peer, size, host, sizeof host, nullptr, 0, NI_NUMERICHOST);
  WT_ASSIGN(auto watch, loop_->watch(std::move(socket)));
  return Socket(std::move(watch), canonical_ip(host).value_or(host));
}

Acceptor::Acceptor(Scheduler& scheduler, Listener listener, std::function<void(Socket)> accepted)
    : scheduler_(scheduler), listener_(std::move(listener)), accepted_(std::move(accepted)) {
  listener_.when_readable([this] { accept(); });
}

void Acceptor::accept() {
  Result<std::optional<Socket>> socket = listener_.accept();
  if (!socket) {
    // The client stays queued, so trying again at once would spin until a descriptor is free.
    log_warn("{}", socket.error().text());
    retry_ = scheduler_.at(scheduler_.now() + Millis(500), [this] { accept(); });
    return;
  }
  listener_.when_readable([this] { accept(); });
  if (*socket) accepted_(**std::move(socket));
}

void dial(EventLoop& loop, const Address& address, std::function<void(Result<Socket>)> done) {
  const auto resolved = std::make_shared<Result<Resolved>>(resolve(address, AI_NUMERICHOST));
  if (*resolved) return done(connect_to(loop, address, *resolved));
  loop.offload(
      Scheduler::WorkQueue::kLookup, [resolved, address] { *resolved = resolve(address, 0); },
      [&loop, resolved, address, done = std::move(done)] { done(connect_to(loop, address, *resolved)); });
}

}  // namespace base
