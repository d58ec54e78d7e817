#include "app/http/http_server.h"

#include <cstdint>
#include <future>
#include <optional>
#include <vector>

#include "app/http/http_connection.h"
#include "app/http/router.h"
#include "base/logging/log.h"
#include "base/net/socket.h"
#include "base/tasks/event_loop.h"

namespace app {
namespace {

/// Further clients wait in the listener's queue.
constexpr size_t kMaxConnections = 256;
constexpr base::Millis kAcceptRetryPause{500};

/// Accepts connections on an event loop of its own, and owns them.
class RunningServer final : public HttpServer {
 public:
  RunningServer(std::unique_ptr<base::EventLoop> loop, base::Listener listener, Router router,
                std::shared_ptr<base::Tls> tls)
      : loop_(std::move(loop)),
        listener_(std::move(listener)),
        router_(std::move(router)),
        tls_(std::move(tls)),
        shared_{*loop_, router_} {
    await_client();
    loop_->start();
  }

  ~RunningServer() override {
    const std::future<void> drained = drained_.get_future();
    loop_->post([this] { stop_serving(); });
    drained.wait();
    loop_->stop();
  }

 private:
  void await_client() {
    listener_->when_readable([this] { accept(); });
  }

  void accept() {
    base::Result<std::optional<base::Socket>> socket = listener_->accept();
    if (!socket) {
      // The client stays queued, so trying again at once would spin until a descriptor is free.
      base::log_warn("{}", socket.error().text());
      retry_ = loop_->at(loop_->now() + kAcceptRetryPause, [this] { accept(); });
      return;
    }
    if (*socket && (!tls_ || (*socket)->begin_tls(*tls_))) {
      const uint64_t id = next_id_++;
      connections_[id] = std::make_unique<HttpConnection>(shared_, **std::move(socket), [this, id] { remove(id); });
      connections_[id]->start();
    }
    if (connections_.size() < kMaxConnections) await_client();
  }

  void remove(uint64_t id) {
    const bool was_full = connections_.size() == kMaxConnections;
    connections_.erase(id);
    if (listener_ && was_full) await_client();
    if (!listener_ && connections_.empty()) drained_.set_value();
  }

  void stop_serving() {
    retry_.reset();
    listener_.reset();
    if (connections_.empty()) return drained_.set_value();
    // A connection may remove itself as it is stopped.
    for (auto next = connections_.begin(); next != connections_.end();) (next++)->second->stop();
  }

  const std::unique_ptr<base::EventLoop> loop_;
  std::optional<base::Listener> listener_;  ///< Empty once the server is stopping.
  const Router router_;
  const std::shared_ptr<base::Tls> tls_;
  HttpConnection::Shared shared_;
  std::map<uint64_t, std::unique_ptr<HttpConnection>> connections_;
  uint64_t next_id_ = 0;
  std::unique_ptr<base::Scheduler::Timer> retry_;
  std::promise<void> drained_;
};

}  // namespace

base::Result<std::unique_ptr<HttpServer>> HttpServer::start(const base::Address& address, const Routes& routes,
                                                            std::shared_ptr<base::Tls> tls) {
  WT_ASSIGN(std::unique_ptr<base::EventLoop> loop, base::EventLoop::create());
  WT_ASSIGN(base::Listener listener, base::Listener::open(*loop, address, "--http"));
  return std::make_unique<RunningServer>(std::move(loop), std::move(listener), Router(address.host, routes),
                                         std::move(tls));
}

}  // namespace app
