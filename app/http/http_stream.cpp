#include "app/http/http_stream.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>

namespace app {
namespace {

constexpr size_t kMaxHeadBytes = 64 << 10;
constexpr base::Seconds kMaxRequestTime{30};
constexpr base::Seconds kMaxReadPause{2};
constexpr base::Seconds kMaxWritePause{5};
constexpr base::Millis kLinger{200};

bool await(int socket, short event, base::Instant deadline) {
  const auto left = std::chrono::ceil<base::Millis>(deadline - base::now()).count();
  pollfd watched{socket, event};
  return left > 0 && ::poll(&watched, 1, static_cast<int>(left)) != 0;
}

}  // namespace

HttpStream::HttpStream(int socket, ssl_st* session)
    : socket_(socket), session_(session), deadline_(base::now() + kMaxRequestTime), allowance_(kMaxHeadBytes) {
  ::fcntl(socket, F_SETFL, O_NONBLOCK);
}

ssize_t HttpStream::persist(short event, base::Instant deadline, const std::function<ssize_t()>& attempt) const {
  do {
    ERR_clear_error();
    const ssize_t moved = attempt();
    if (moved > 0) return moved;
    if (session_ != nullptr) {
      const int need = SSL_get_error(session_, static_cast<int>(moved));
      if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return -1;
      event = need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else if (moved == 0 || (errno != EAGAIN && errno != EINTR)) {
      return -1;
    }
  } while (await(socket_, event, deadline));
  return -1;
}

ssize_t HttpStream::read(char* into, size_t size) {
  if (has_overflowed() || base::now() > deadline_) return -1;
  if (unread_.empty()) {
    const ssize_t filled = persist(POLLIN, base::now() + kMaxReadPause, [&]() -> ssize_t {
      return session_ != nullptr ? SSL_read(session_, buffer_.data(), static_cast<int>(buffer_.size()))
                                 : ::recv(socket_, buffer_.data(), buffer_.size(), 0);
    });
    if (filled < 0) return -1;
    unread_ = {buffer_.data(), static_cast<size_t>(filled)};
  }
  const size_t taken = unread_.copy(into, std::min(size, allowance_));
  unread_.remove_prefix(taken);
  allowance_ -= taken;
  return static_cast<ssize_t>(taken);
}

ssize_t HttpStream::write(const char* from, size_t size) {
  if (has_overflowed()) return -1;
  for (std::string_view rest(from, size); !rest.empty();) {
    const std::string_view part = rest.substr(0, INT_MAX);
    const ssize_t sent = persist(POLLOUT, base::now() + kMaxWritePause, [&]() -> ssize_t {
      return session_ != nullptr ? SSL_write(session_, part.data(), static_cast<int>(part.size()))
                                 : ::send(socket_, part.data(), part.size(), MSG_NOSIGNAL);
    });
    if (sent < 0) return -1;
    rest.remove_prefix(sent);
  }
  return static_cast<ssize_t>(size);
}

void HttpStream::finish() {
  if (session_ != nullptr && SSL_is_init_finished(session_) == 1) SSL_shutdown(session_);
  ::shutdown(socket_, SHUT_WR);
  // Closing a socket that has unread bytes resets it, and the client may then lose the answer.
  const base::Instant deadline = base::now() + kLinger;
  while (await(socket_, POLLIN, deadline) && ::recv(socket_, buffer_.data(), buffer_.size(), 0) > 0) {
  }
}

}  // namespace app
