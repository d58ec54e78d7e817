#include "app/http/http_server.h"

#include <httplib.h>
#include <unistd.h>

#include <future>
#include <list>

#include "app/http/http_stream.h"
#include "app/http/origin_guard.h"
#include "base/files/descriptor.h"
#include "base/net/http_status.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace app {
namespace {

constexpr size_t kMaxConnections = 256;
constexpr int kBacklog = 128;
constexpr size_t kMaxRequestBytes = 4 << 20;
constexpr const char* kJson = "application/json";

const httplib::Headers& safety_headers() {
  static const httplib::Headers kHeaders = {
      {"Content-Security-Policy",
       "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
       "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      {"X-Content-Type-Options", "nosniff"},
      {"X-Frame-Options", "DENY"},
      {"Referrer-Policy", "same-origin"},
      {"Cache-Control", "no-store"}};
  return kHeaders;
}

HttpServer::Reply error_reply(int status, base::Failure failure) {
  const base::Error error = std::move(failure).error();
  return {status, base::Json::object({{"error", error.message}, {"fix", error.fix}}).dump() + "\n", kJson};
}

void respond(httplib::Response& response, const HttpServer::Reply& reply) {
  response.status = reply.status;
  response.set_content(reply.body, reply.type);
  if (reply.status == base::http::kUnauthorised)
    response.set_header("WWW-Authenticate", R"(Basic realm="Waltide", charset="UTF-8")");
  if (reply.status == base::http::kTooManyRequests) response.set_header("Retry-After", "1");
}

/// Gives each connection a thread, so that slow callers and long actions hold up nobody else.
class ThreadEach final : public httplib::TaskQueue {
 public:
  void enqueue(std::function<void()> task) override {
    const auto has_ended = [](const std::future<void>& each) {
      return each.wait_for(base::Millis(0)) == std::future_status::ready;
    };
    for (running_.remove_if(has_ended); running_.size() >= kMaxConnections; running_.remove_if(has_ended)) {
      running_.front().wait_for(base::Millis(10));
    }
    try {
      running_.push_back(std::async(std::launch::async, task));
    } catch (const std::system_error&) {
      task();  // There is no thread to be had.
    }
  }

  void shutdown() override { running_.clear(); }

 private:
  std::list<std::future<void>> running_;
};

/// The library takes each path for a regular expression.
std::string pattern_of(std::string_view path) {
  std::string pattern;
  for (const char letter : path) pattern += letter == '.' ? std::string("\\.") : std::string(1, letter);
  return pattern;
}

HttpServer::Handler index_of(const HttpServer::Routes& routes) {
  base::Json get = base::Json::array();
  get.push("/v1");
  base::Json post = base::Json::array();
  for (const auto& [path, handler] : routes.get) {
    if (!path.starts_with("/console/")) get.push(path);
  }
  for (const auto& [path, handler] : routes.post) post.push(path);
  return [reply = json_reply(base::Json::object({{"get", get}, {"post", post}}))](const std::string&) { return reply; };
}

OriginGuard guard_of(const base::Address& address, std::vector<std::string> names) {
  char machine[256] = {};
  ::gethostname(machine, sizeof machine - 1);
  names.emplace_back(machine);
  return {address.host, names};
}

/// The library limits only a body that states its size and is not compressed.
bool is_unbounded(const httplib::Request& request) {
  const bool has_body = request.method != "GET" && request.method != "HEAD";
  return has_body && (!request.has_header("Content-Length") || request.has_header("Transfer-Encoding") ||
                      request.has_header("Content-Encoding"));
}

/// Given the choice, the library compresses with Brotli at its highest quality, which takes seconds a megabyte.
void rule_out_brotli(const httplib::Request& request) {
  httplib::Headers& headers = const_cast<httplib::Request&>(request).headers;
  for (auto [header, end] = headers.equal_range("Accept-Encoding"); header != end; ++header) {
    header->second = header->second.contains("gzip") ? "gzip" : "identity";
  }
}

void explain_refusal(const httplib::Request& /*request*/, httplib::Response& response) {
  if (!response.body.empty()) return;
  if (response.status == base::http::kNotFound)
    respond(response,
            error_reply(base::http::kNotFound, base::fail("there is no such route").fix("GET /v1 lists them")));
  if (response.status == base::http::kTooLarge)
    respond(response,
            error_reply(base::http::kTooLarge, base::fail("the request is larger than {} MB", kMaxRequestBytes >> 20)));
}

std::string query_of(const httplib::Request& request) {
  base::Json query = base::Json::object();
  for (const auto& [key, value] : request.params) query.set(key, value);
  return query.dump();
}

HttpServer::Claim claim_of(const httplib::Request& request) {
  HttpServer::Claim claim{.certified = request.ssl == nullptr ? "" : base::certified_name(*request.ssl),
                          .host = request.remote_addr};
  const std::string header = request.get_header_value("Authorization");
  const size_t space = header.find(' ');
  std::string pair;
  if (space != std::string::npos && base::to_lower(header.substr(0, space)) == "basic" &&
      base::append_from_base64(pair, base::trim(std::string_view(header).substr(space))) && pair.contains(':')) {
    claim.user = pair.substr(0, pair.find(':'));
    claim.password = pair.substr(pair.find(':') + 1);
  }
  return claim;
}

std::optional<HttpServer::Reply> check_right(const HttpServer::Routes& routes, const httplib::Request& request) {
  using enum HttpServer::Right;
  const auto listed = routes.needs.find(request.path);
  const auto needed = listed != routes.needs.end() ? listed->second : request.method == "POST" ? kAdminister : kRead;
  if (!routes.identify || needed == kNone) return std::nullopt;
  const HttpServer::Claim claim = claim_of(request);
  if (routes.is_throttled && routes.is_throttled(claim)) {
    return error_reply(
        base::http::kTooManyRequests,
        base::fail("too many logins as this user have failed").fix("check the password, and try again shortly"));
  }
  const std::optional<HttpServer::Right> held = routes.identify(claim);
  if (!held) {
    return error_reply(base::http::kUnauthorised,
                       base::fail("this node needs a valid user and password").fix("give --user and --password-file"));
  }
  if (*held >= needed) return std::nullopt;
  return error_reply(base::http::kForbidden,
                     base::fail("this needs the role {}", needed == kRead ? "reader or admin" : "admin")
                         .fix("an admin can give it with `waltide user alter`"));
}

HttpServer::Reply serve(const HttpServer::Handler& handler, const httplib::Request& request) {
  if (request.method != "POST") return handler(query_of(request));
  // A browser lets another site's page post a form or plain text here, but not JSON.
  const std::string type = base::to_lower(request.get_header_value("Content-Type"));
  if (base::trim(std::string_view(type).substr(0, type.find(';'))) == kJson) return handler(request.body);
  return error_reply(base::http::kUnsupportedType,
                     base::fail("the request is not marked as JSON").fix("send Content-Type: {}", kJson));
}

/// Bounds the memory of the large bodies that the process is reading. Each connection's thread has one.
class BodyLease {
 public:
  ~BodyLease() { release(); }

  static BodyLease& of_this_thread() {
    thread_local BodyLease lease;
    return lease;
  }

  bool take(size_t bytes) {
    bytes_ = bytes > kSmallBodyBytes && bytes <= kMaxRequestBytes ? bytes : 0;
    return bytes_ == 0 || (all_bytes() += bytes_) <= kAllBodiesBytes;
  }

  void release() { all_bytes() -= std::exchange(bytes_, 0); }

 private:
  static constexpr size_t kSmallBodyBytes = 64 << 10;
  static constexpr size_t kAllBodiesBytes = 32 << 20;

  static std::atomic<size_t>& all_bytes() {
    static std::atomic<size_t> bytes = 0;
    return bytes;
  }

  size_t bytes_ = 0;
};

/// Serves one request on each connection, since an idle one would hold a thread.
class OneShotServer final : public httplib::Server {
 public:
  explicit OneShotServer(std::shared_ptr<base::Tls> tls) : tls_(std::move(tls)) {}

 private:
  bool process_and_close_socket(int descriptor) override {
    const base::Descriptor socket(descriptor);
    const base::Result<base::TlsSession> session = tls_ ? tls_->accept(descriptor) : base::TlsSession(nullptr, nullptr);
    if (!session) return false;
    HttpStream stream(descriptor, session->get());
    bool closed = false;
    process_request(stream, true, closed, [&](httplib::Request& request) {
      stream.begin_body();
      request.ssl = session->get();
      // The library would build each of any number of ranges in memory.
      request.ranges.clear();
    });
    BodyLease::of_this_thread().release();
    if (stream.has_overflowed()) {
      const std::string body = error_reply(0, base::fail("the request's headers are larger than 64 KiB")).body;
      const std::string answer = fmt::format(
          "HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n{}", kJson,
          body.size(), body);
      stream.begin_body();
      stream.write(answer.data(), answer.size());
    }
    stream.finish();
    return true;
  }

  const std::shared_ptr<base::Tls> tls_;
};

class RunningServer : public HttpServer {
 public:
  RunningServer(OriginGuard guard, Routes routes, std::shared_ptr<base::Tls> tls)
      : guard_(std::move(guard)),
        routes_(std::move(routes)),
        server_(std::make_unique<OneShotServer>(std::move(tls))) {}

  ~RunningServer() override {
    if (!thread_.joinable()) return;
    // A stop before the accept loop has begun would be missed.
    while (!server_->is_running() && !ended_) std::this_thread::yield();
    server_->stop();
    thread_.join();
  }

  base::Result<> start(const base::Address& address) {
    server_->new_task_queue = [] { return new ThreadEach(); };
    // The library's default lets two processes share a port.
    server_->set_socket_options([this](int socket) {
      socket_ = socket;
      const int on = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    server_->set_payload_max_length(kMaxRequestBytes).set_tcp_nodelay(true);
    server_->set_default_headers(safety_headers())
        .set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
          const std::optional<Reply> refusal = screen(request);
          if (!refusal) return httplib::Server::HandlerResponse::Unhandled;
          respond(response, *refusal);
          return httplib::Server::HandlerResponse::Handled;
        });
    server_->set_error_handler(httplib::Server::Handler(explain_refusal));
    server_->Get("/v1", adapt(index_of(routes_)));
    for (const auto& [path, handler] : routes_.get) server_->Get(pattern_of(path), adapt(handler));
    for (const auto& [path, handler] : routes_.post) server_->Post(pattern_of(path), adapt(handler));
    errno = 0;
    if (!server_->bind_to_port(address.host, address.port)) {
      return base::fail("cannot listen for HTTP on {}: {}", address.text(),
                        errno == 0 ? "unknown host" : base::errno_text(errno))
          .fix("stop the program that uses that port, or choose another address with --http");
    }
    // The library queues five connections, and one that finds the queue full is tried again only after a second.
    ::listen(socket_, kBacklog);
    thread_ = std::thread([this] {
      server_->listen_after_bind();
      ended_ = true;
    });
    return {};
  }

 private:
  /// Runs before a request's body is read, so that a stranger's takes no memory.
  [[nodiscard]] std::optional<Reply> screen(const httplib::Request& request) const {
    rule_out_brotli(request);
    if (is_unbounded(request)) {
      return error_reply(base::http::kLengthRequired,
                         base::fail("the request's size is not stated").fix("send Content-Length, and no encoding"));
    }
    const auto header = [&](const char* name) { return request.get_header_value(name); };
    const std::optional<base::Error> foreign = guard_.refusal({request.method, request.path, header});
    if (foreign) return error_reply(base::http::kForbidden, base::Failure(*foreign));
    if (std::optional<Reply> refusal = check_right(routes_, request)) return refusal;
    if (BodyLease::of_this_thread().take(base::parse_number<size_t>(header("Content-Length")).value_or(0)))
      return std::nullopt;
    return error_reply(base::http::kUnavailable,
                       base::fail("too many large requests are arriving").fix("try again shortly"));
  }

  static httplib::Server::Handler adapt(Handler handler) {
    return [handler = std::move(handler)](const httplib::Request& request, httplib::Response& response) {
      respond(response, serve(handler, request));
    };
  }

  const OriginGuard guard_;
  const Routes routes_;
  const std::unique_ptr<httplib::Server> server_;
  int socket_ = -1;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

}  // namespace

base::Result<std::unique_ptr<HttpServer>> HttpServer::start(const base::Address& address, const Routes& routes,
                                                            std::shared_ptr<base::Tls> tls) {
  auto server = std::make_unique<RunningServer>(guard_of(address, routes.names), routes, std::move(tls));
  WT_TRY(server->start(address));
  return server;
}

HttpServer::Reply json_reply(const base::Result<base::Json>& answer) {
  if (answer) return {base::http::kOk, answer->dump() + "\n", kJson};
  const base::ErrorKind kind = answer.error().kind;
  const int status = kind == base::ErrorKind::kUsage       ? base::http::kBadRequest
                     : kind == base::ErrorKind::kTransient ? base::http::kUnavailable
                                                           : base::http::kConflict;
  return error_reply(status, base::Failure(answer.error()));
}

HttpServer::Handler action(std::function<base::Result<base::Json>(const base::Json& request)> act) {
  return [act = std::move(act)](const std::string& body) {
    const base::Result<base::Json> request = base::Json::parse(body);
    return json_reply(request && request->type() == base::Json::Type::kObject
                          ? act(*request)
                          : base::bad_usage("the request is not a JSON object"));
  };
}

}  // namespace app
