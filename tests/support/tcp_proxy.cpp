#include "tests/support/tcp_proxy.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <deque>

#include "base/tasks/worker.h"
#include "tests/support/expect.h"

namespace support {
namespace {

constexpr int kPollMs = 50;

sockaddr_in socket_address(const base::Address& address) {
  return {.sin_family = AF_INET, .sin_port = htons(address.port), .sin_addr = {::inet_addr(address.host.c_str())}};
}

}  // namespace

base::Descriptor listen_on(const base::Address& address) {
  base::Descriptor listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in own = socket_address(address);
  if (::bind(listener.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
      ::listen(listener.get(), 64) != 0)
    throw std::runtime_error("cannot listen on " + address.text());
  return listener;
}

TcpProxy::TcpProxy(base::Address server, base::Millis delay)
    : server_(std::move(server)),
      delay_(delay),
      address_(must(base::reserve_loopback_address())),
      listener_(listen_on(address_)),
      acceptor_([this](const std::stop_token& stop) { accept(stop); }) {}

std::string TcpProxy::in(std::string url) const {
  return url.replace(url.find(server_.text()), server_.text().size(), address_.text());
}

void TcpProxy::accept(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    pollfd waiting{listener_.get(), POLLIN, 0};
    if (::poll(&waiting, 1, kPollMs) <= 0) continue;
    relays_.push_back(std::async(
        std::launch::async, [this, stop, silences = silences_.load(),
                             client = base::Descriptor(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC))] {
          relay(stop, client, silences);
          ::shutdown(client.get(), SHUT_RDWR);
        }));
  }
}

void TcpProxy::relay(const std::stop_token& stop, const base::Descriptor& client, int silences) {
  const base::Descriptor server(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = socket_address(server_);
  if (::connect(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return;
  const int on = 1;
  for (const int end : {client.get(), server.get()}) ::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const auto pass_on = [](int to, std::string_view bytes) {
    return ::send(to, bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  };
  std::deque<std::pair<base::Instant, std::string>> delayed;
  for (bool is_answered = true; !stop.stop_requested();) {
    pollfd ends[] = {{client.get(), POLLIN, 0}, {server.get(), POLLIN, 0}};
    ::poll(ends, 2, delayed.empty() ? kPollMs : 1);
    if (silences_ != silences) return base::sleep_until_stopped(stop);
    for (const int from : {0, 1}) {
      if (ends[from].revents == 0) continue;
      char bytes[16384];
      const ssize_t count = ::recv(ends[from].fd, bytes, sizeof bytes, 0);
      if (count <= 0 || (from == 1 && !pass_on(client.get(), {bytes, bytes + count}))) return;
      if (from == 0 && is_answered) ++round_trips_;
      if (from == 0) delayed.emplace_back(base::now() + delay_, std::string(bytes, count));
      is_answered = from == 1 && delayed.empty();
    }
    if (!held_text_.empty() && !delayed.empty() && delayed.back().second.contains(held_text_)) {
      is_holding_ = true;
      while (!is_released_ && base::sleep_for(stop, base::Millis(kPollMs))) {
      }
    }
    for (; !delayed.empty() && delayed.front().first <= base::now(); delayed.pop_front()) {
      if (!pass_on(server.get(), delayed.front().second)) return;
    }
  }
}

}  // namespace support
