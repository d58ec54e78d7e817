#include "sinks/redis/transport.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <future>
#include <thread>

#include "base/text/text.h"

namespace sinks::redis {
namespace {

using base::Result;
using Addresses = std::shared_ptr<const addrinfo>;
using TlsContext = std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)>;

/// How often a wait looks at the stop token.
constexpr base::Millis kStopInterval{50};
constexpr size_t kMaxTlsCallBytes = 1 << 20;

Result<Addresses> look_up(const base::Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found))
    return base::transient("{}", ::gai_strerror(code));
  return Addresses(found, ::freeaddrinfo);
}

/// A lookup cannot be interrupted, so it has a thread that can be left behind.
Result<Addresses> resolve(const base::Address& address, const std::stop_token& stop, base::Millis timeout) {
  if (base::canonical_ip(address.host)) return look_up(address);
  std::packaged_task<Result<Addresses>()> task([address] { return look_up(address); });
  std::future<Result<Addresses>> found = task.get_future();
  std::thread(std::move(task)).detach();
  for (const base::Instant deadline = base::now() + timeout; !stop.stop_requested() && base::now() < deadline;) {
    if (found.wait_for(kStopInterval) == std::future_status::ready) return found.get();
  }
  return base::transient("its name was not resolved in time");
}

Result<TlsContext> make_tls_context(const base::TlsFiles& files) {
  ERR_clear_error();
  TlsContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context) return base::transient("cannot set up TLS: {}", base::tls_failure());
  SSL_CTX* raw = context.get();
  SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  SSL_CTX_set_options(raw, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(raw, SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
  // By default OpenSSL would ask for a key's passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return 0; });
  if ((files.ca.empty() ? SSL_CTX_set_default_verify_paths(raw) : SSL_CTX_load_verify_file(raw, files.ca.c_str())) != 1)
    return base::fail("cannot load the authorities: {}", base::tls_failure()).fix("check `ca` under `tls`");
  const std::string& key = files.key.empty() ? files.cert : files.key;
  if (!files.cert.empty() &&
      (SSL_CTX_use_certificate_chain_file(raw, files.cert.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(raw, key.c_str(), SSL_FILETYPE_PEM) != 1 || SSL_CTX_check_private_key(raw) != 1)) {
    return base::fail("cannot use the client certificate: {}", base::tls_failure())
        .fix("check `cert` and `key` under `tls`");
  }
  return context;
}

int tls_call_size(size_t bytes) { return static_cast<int>(std::min(bytes, kMaxTlsCallBytes)); }

}  // namespace

Result<Transport> Transport::open(const Url& url, const base::TlsFiles& tls, std::stop_token stop,
                                  base::Millis timeout) {
  Transport transport(std::move(stop), timeout);
  WT_TRY(transport.connect(url.address));
  if (url.has_tls) WT_TRY(transport.begin_tls(url.address.host, tls));
  return transport;
}

Result<> Transport::connect(const base::Address& address) {
  WT_ASSIGN(const Addresses addresses, resolve(address, stop_, timeout_));
  int code = 0;
  for (const addrinfo* peer = addresses.get(); peer != nullptr; peer = peer->ai_next) {
    socket_ = base::Descriptor(::socket(peer->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    code = socket_ && ::connect(socket_.get(), peer->ai_addr, peer->ai_addrlen) == 0 ? 0 : errno;
    if (code == EINPROGRESS) {
      socklen_t size = sizeof code;
      code = ETIMEDOUT;
      if (await(POLLOUT)) ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &code, &size);
    }
    if (stop_.stop_requested()) return base::transient("stopped");
    if (code != 0) continue;
    const int on = 1;
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return {};
  }
  return base::transient("{}", base::errno_text(code));
}

Result<> Transport::begin_tls(const std::string& host, const base::TlsFiles& files) {
  WT_ASSIGN(const TlsContext context, make_tls_context(files));
  tls_ = base::TlsSession(SSL_new(context.get()), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), socket_.get()) != 1 || SSL_set1_host(tls_.get(), host.c_str()) != 1)
    return base::transient("cannot begin TLS: {}", base::tls_failure());
  std::string server_name = host;
  if (!base::canonical_ip(host))
    SSL_ctrl(tls_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, server_name.data());
  for (size_t done = 0; done == 0;) {
    ERR_clear_error();
    WT_ASSIGN(done, transferred(SSL_connect(tls_.get()), POLLIN));
  }
  return {};
}

Result<> Transport::await(int16_t events) {
  for (const base::Instant deadline = base::now() + timeout_; base::now() < deadline;) {
    if (stop_.stop_requested()) return base::transient("stopped");
    pollfd question{.fd = socket_.get(), .events = events};
    if (::poll(&question, 1, kStopInterval.count()) > 0) return {};
  }
  return base::transient("it has not answered for {} s", timeout_.count() / 1000);
}

Result<size_t> Transport::transferred(ssize_t outcome, int16_t events) {
  if (outcome > 0) return outcome;
  if (tls_) {
    const int code = SSL_get_error(tls_.get(), static_cast<int>(outcome));
    if (SSL_get_verify_result(tls_.get()) != X509_V_OK) {
      return base::fail("{}", base::tls_failure(tls_.get()))
          .fix(
              "use the host name in its certificate, and name the authority that signed that with `tls: {{ca: FILE}}`");
    }
    if (code != SSL_ERROR_WANT_READ && code != SSL_ERROR_WANT_WRITE) {
      // A server that wants a client certificate may close before its alert has been read.
      return base::transient("TLS: {}", code == SSL_ERROR_SSL ? base::tls_failure() : "it has closed the connection")
          .fix("check that it is running, that the port has TLS, and whether it wants `cert` and `key` under `tls`");
    }
    events = code == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  } else if (outcome == 0 || (errno != EAGAIN && errno != EINTR)) {
    return base::transient("{}", outcome == 0 ? "it has closed the connection" : base::errno_text(errno));
  }
  WT_TRY(await(events));
  return 0;
}

Result<> Transport::send(std::string_view bytes) {
  if (stop_.stop_requested()) return base::transient("stopped");
  while (!bytes.empty()) {
    if (tls_) ERR_clear_error();
    WT_ASSIGN(const size_t count, transferred(tls_ ? SSL_write(tls_.get(), bytes.data(), tls_call_size(bytes.size()))
                                                   : ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL),
                                              POLLOUT));
    bytes.remove_prefix(count);
  }
  return {};
}

Result<size_t> Transport::receive(std::span<char> into) {
  size_t count = 0;
  while (count == 0) {
    if (tls_) ERR_clear_error();
    WT_ASSIGN(count, transferred(tls_ ? SSL_read(tls_.get(), into.data(), tls_call_size(into.size()))
                                      : ::recv(socket_.get(), into.data(), into.size(), 0),
                                 POLLIN));
  }
  return count;
}

}  // namespace sinks::redis
