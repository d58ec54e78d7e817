#include "tests/support/endpoint.h"

#include <httplib.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/text/text.h"
#include "tests/support/expect.h"

namespace support {
namespace {

constexpr size_t kThreads = 80;
/// The library matches the decoded path, which may hold a line break.
constexpr const char* kAnyPath = R"([\s\S]*)";
constexpr const char* kHost = "127.0.0.1";

}  // namespace

class Endpoint::Server {
 public:
  Server(Script first_script, const char* url_scheme, std::shared_ptr<httplib::Server> http)
      : script(std::move(first_script)), scheme(url_scheme), http_(std::move(http)) {
    http_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    http_->set_tcp_nodelay(true);
    http_->set_keep_alive_max_count(SIZE_MAX);
    // Stopping waits for idle connections to time out.
    http_->set_keep_alive_timeout(1);
    const auto handler = [this](const httplib::Request& request, httplib::Response& response) {
      serve(request, response);
    };
    http_->Get(kAnyPath, handler)
        .Post(kAnyPath, handler)
        .Put(kAnyPath, handler)
        .Patch(kAnyPath, handler)
        .Delete(kAnyPath, handler);
    http_->set_socket_options([this](int socket) { listener_ = socket; });
    port = http_->bind_to_any_port(kHost);
    // The library's own backlog is 5, and a client that finds it full tries again only after a second.
    if (port < 0 || ::listen(listener_, SOMAXCONN) != 0) throw std::runtime_error("cannot listen on loopback");
    thread_ = std::thread([this] { http_->listen_after_bind(); });
    // The library ignores a stop that comes before it runs.
    EXPECT_TRUE(eventually([&] { return http_->is_running(); }));
  }

  ~Server() {
    release(UINT64_MAX);
    http_->stop();
    thread_.join();
  }

  void release(uint64_t count) {
    const std::scoped_lock lock(mutex);
    released_ = std::max(released_, count);
    release_.notify_all();
  }

  std::mutex mutex;
  Script script;
  const std::string scheme;
  std::vector<Request> requests;
  int port = 0;

 private:
  void serve(const httplib::Request& incoming, httplib::Response& response) {
    std::unique_lock lock(mutex);
    Request request{incoming.method, incoming.path,        incoming.target, {},
                    incoming.body,   incoming.remote_port, base::now()};
    for (const auto& [name, value] : incoming.headers) request.headers[base::to_lower(name)] = value;
    const Reply reply = script ? script(request) : Reply();
    response.status = request.status = reply.status;
    requests.push_back(std::move(request));
    release_.wait_for(lock, reply.delay, [this, count = requests.size()] { return released_ >= count; });

    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    if (!reply.endless) return response.set_content(reply.body, "text/plain");
    response.set_chunked_content_provider("text/plain",
                                          [body = reply.body](size_t /*offset*/, httplib::DataSink& sink) {
                                            return sink.write(body.data(), body.size());
                                          });
  }

  std::shared_ptr<httplib::Server> http_;
  int listener_ = -1;
  std::thread thread_;
  std::condition_variable release_;
  uint64_t released_ = 0;  ///< This many of the first requests wait no longer.
};

std::string Endpoint::Request::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Endpoint::Endpoint(Script script)
    : server_(std::make_unique<Server>(std::move(script), "http", std::make_shared<httplib::Server>())) {}

Endpoint::Endpoint(const Certificates& certificates, bool mutual)
    : server_(std::make_unique<Server>(
          Script(), "https",
          std::make_shared<httplib::SSLServer>(certificates.cert().c_str(), certificates.key().c_str(),
                                               mutual ? certificates.ca().c_str() : nullptr))) {}

Endpoint::~Endpoint() = default;

void Endpoint::script(Script script) {
  const std::scoped_lock lock(server_->mutex);
  server_->script = std::move(script);
}

void Endpoint::answer(int status, base::Millis delay) {
  script([=](const Request&) { return Reply{status, delay}; });
}

void Endpoint::release() { server_->release(request_count()); }

std::string Endpoint::url(std::string_view path) const {
  return fmt::format("{}://{}:{}{}", server_->scheme, kHost, server_->port, path);
}

std::vector<Endpoint::Request> Endpoint::requests() const {
  const std::scoped_lock lock(server_->mutex);
  return server_->requests;
}

size_t Endpoint::request_count() const {
  const std::scoped_lock lock(server_->mutex);
  return server_->requests.size();
}

std::vector<std::string> Endpoint::accepted() const {
  const std::scoped_lock lock(server_->mutex);
  std::vector<std::string> bodies;
  for (const Request& request : server_->requests) {
    if (request.status / 100 == 2) bodies.push_back(request.body);
  }
  return bodies;
}

}  // namespace support
