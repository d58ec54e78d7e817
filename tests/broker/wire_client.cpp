#include "tests/broker/wire_client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

namespace broker {

WireClient::WireClient(const base::Address& loopback) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const timeval timeout{.tv_sec = 30};
  const int on = 1;
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(loopback.port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::runtime_error("cannot connect to " + loopback.text());
  }
}

void WireClient::send_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count <= 0) throw std::runtime_error("cannot send to the broker");
    bytes.remove_prefix(count);
  }
}

std::optional<std::string> WireClient::receive_frame() {
  const std::optional<std::string> size = read(sizeof(int32_t));
  return size ? read(base::load_be<int32_t>(size->data())) : std::nullopt;
}

bool WireClient::has_input() const {
  pollfd question{.fd = socket_.get(), .events = POLLIN};
  return ::poll(&question, 1, 0) > 0;
}

void WireClient::hang_up() { ::shutdown(socket_.get(), SHUT_WR); }

std::optional<std::string> WireClient::read(size_t size) {
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    const ssize_t count = ::recv(socket_.get(), bytes.data() + filled, size - filled, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EAGAIN) throw std::runtime_error("the broker does not answer");
    if (count <= 0) return std::nullopt;
    filled += count;
  }
  return bytes;
}

}  // namespace broker
