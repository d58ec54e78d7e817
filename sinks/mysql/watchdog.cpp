#include "sinks/mysql/watchdog.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/net/stall_detector.h"
#include "base/tasks/worker.h"

namespace sinks::mysql {
namespace {

/// In either direction. Zero for a Unix socket.
uint64_t bytes_moved(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_bytes_acked + info.tcpi_bytes_received;
}

}  // namespace

Watchdog::Watchdog(int socket, std::function<bool()> is_session_active)
    : socket_(socket),
      is_session_active_(std::move(is_session_active)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Watchdog::run(const std::stop_token& stop) {
  const auto progress = [this] { return std::pair(turn_.load(), bytes_moved(socket_)); };
  base::StallDetector silence;
  for (std::pair<uint64_t, uint64_t> last; base::sleep_for(stop, base::Seconds(1));) {
    const auto latest = progress();
    if (std::exchange(last, latest) != latest || latest.first % 2 == 0) silence.heard(base::now());
    if (!silence.should_probe(base::now())) continue;
    const bool session_active = is_session_active_() || progress() != last;
    if (!silence.should_give_up(session_active, base::now())) continue;
    closed_connection_ = true;
    ::shutdown(socket_, SHUT_RDWR);
    return;
  }
}

}  // namespace sinks::mysql
