#include "app/node/http_server.h"

#include <httplib.h>

#include "base/text.h"

namespace app {
namespace {

constexpr size_t kThreads = 4;
constexpr size_t kMaxRequestBytes = 4 << 20;
constexpr time_t kTimeoutSeconds = 2;
constexpr time_t kClientTimeoutSeconds = 15;

httplib::Server::Handler adapt(HttpServer::Handler handler) {
  return [handler = std::move(handler)](const httplib::Request& request, httplib::Response& response) {
    const HttpServer::Reply reply = handler(request.body);
    response.status = reply.status;
    response.set_content(reply.body, reply.type);
  };
}

class RunningServer : public HttpServer {
 public:
  ~RunningServer() override {
    if (!thread_.joinable()) return;
    // A stop before the accept loop has begun would be missed.
    while (!server_.is_running() && !ended_) std::this_thread::yield();
    server_.stop();
    thread_.join();
  }

  base::Result<> start(const base::Address& address, const Routes& routes) {
    server_.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    // The library's default lets two processes share a port.
    server_.set_socket_options([](int socket) {
      const int on = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    // An idle connection would hold one of the few threads.
    server_.set_keep_alive_max_count(1).set_keep_alive_timeout(kTimeoutSeconds).set_read_timeout(kTimeoutSeconds);
    server_.set_payload_max_length(kMaxRequestBytes).set_tcp_nodelay(true);
    for (const auto& [path, handler] : routes.get) server_.Get(path, adapt(handler));
    for (const auto& [path, handler] : routes.post) server_.Post(path, adapt(handler));
    errno = 0;
    if (!server_.bind_to_port(address.host, address.port)) {
      return base::fail("cannot listen for HTTP on {}: {}", address.text(),
                        errno == 0 ? "unknown host" : base::errno_text(errno))
          .fix("stop the program that uses that port, or choose another address with --http");
    }
    thread_ = std::thread([this] {
      server_.listen_after_bind();
      ended_ = true;
    });
    return {};
  }

 private:
  httplib::Server server_;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

}  // namespace

base::Result<std::unique_ptr<HttpServer>> HttpServer::start(const base::Address& address, const Routes& routes) {
  auto server = std::make_unique<RunningServer>();
  WT_TRY(server->start(address, routes));
  return server;
}

base::Result<std::string> http_get(const std::string& url, const std::string& path) {
  const std::string server = url.substr(0, url.find_last_not_of('/') + 1);
  const size_t scheme_end = server.find("://");
  if (scheme_end != std::string::npos && !server.starts_with("http://") && !server.starts_with("https://")) {
    return base::bad_usage("'{}' is not an HTTP address", url).fix("write http://HOST:PORT");
  }
  WT_TRY(base::Address::parse(server.substr(scheme_end == std::string::npos ? 0 : scheme_end + 3)));
  httplib::Client client(server);
  client.set_connection_timeout(kTimeoutSeconds);
  client.set_read_timeout(kClientTimeoutSeconds);
  const httplib::Result reply = client.Get(path);
  if (!reply)
    return base::transient("no Waltide answers at {}", url).fix("start one, or name its --http address with --server");
  if (reply->status != 200)
    return base::fail("{}{} answered with status {}", server, path, reply->status)
        .fix("check that --server names a Waltide node");
  return reply->body;
}

}  // namespace app
