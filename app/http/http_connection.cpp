#include "app/http/http_connection.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "app/http/reply.h"
#include "base/net/http_status.h"
#include "base/text/text.h"

namespace app {
namespace {

constexpr size_t kMaxBodyBytes = 4 << 20;
constexpr size_t kSmallBodyBytes = 64 << 10;
constexpr size_t kAllLargeBodiesBytes = 32 << 20;
/// A whole TLS record fits, so no decrypted bytes are ever left waiting in the socket.
constexpr size_t kReadBytes = 16 << 10;

constexpr base::Seconds kMaxRequestTime{30};
constexpr base::Seconds kMaxReadPause{2};
constexpr base::Seconds kMaxWritePause{5};
constexpr base::Millis kLinger{200};

}  // namespace

HttpConnection::HttpConnection(Shared& shared, base::Socket socket, std::function<void()> closed)
    : shared_(shared),
      socket_(std::move(socket)),
      closed_(std::move(closed)),
      request_deadline_(shared.loop.now() + kMaxRequestTime) {}

HttpConnection::~HttpConnection() { shared_.large_body_bytes -= reserved_body_bytes_; }

void HttpConnection::start() { receive(read_deadline(), &HttpConnection::read_head); }

void HttpConnection::stop() {
  stopping_ = true;
  if (awaits_input_) close();
}

void HttpConnection::read_head() {
  using enum RequestParser::State;
  switch (input_.empty() ? kIncomplete : parser_.parse(input_)) {
    case kIncomplete:
      return receive(read_deadline(), &HttpConnection::read_head);
    case kComplete:
      return check_head();
    case kMalformed:
      return reply(error_reply(base::http::kBadRequest, base::fail("the request is not valid HTTP")));
    case kUrlTooLong:
      return reply(error_reply(base::http::kUrlTooLong, base::fail("the request's URL is longer than {} KiB",
                                                                   RequestParser::kMaxLineBytes >> 10)));
    case kHeadTooLarge:
      return reply(error_reply(base::http::kHeadersTooLarge, base::fail("the request's headers are larger than {} KiB",
                                                                        RequestParser::kMaxHeadBytes >> 10)));
  }
}

void HttpConnection::check_head() {
  const HttpServer::Credentials peer{.certified = socket_.tls() == nullptr ? "" : base::certified_name(*socket_.tls()),
                                     .host = socket_.peer_host(),
                                     .is_encrypted = socket_.tls() != nullptr};
  run_off_loop([this, peer]() -> std::optional<HttpServer::Reply> {
    const RequestHead& head = parser_.head();
    sender_ = shared_.router.admit(head, peer);
    if (head.may_have_body() && !sender_.caller.refusal) return std::nullopt;
    return shared_.router.answer(head, sender_, "");
  });
}

void HttpConnection::begin_body() {
  const uint64_t size = *parser_.head().content_length;
  if (size > kMaxBodyBytes) {
    // Many clients read no reply until they have sent all of their body.
    discard_until_ = request_deadline_;
    return refuse_body(
        error_reply(base::http::kTooLarge, base::fail("the request is larger than {} MB", kMaxBodyBytes >> 20)));
  }
  if (size > kSmallBodyBytes) {
    if (shared_.large_body_bytes + size > kAllLargeBodiesBytes) {
      return refuse_body(error_reply(base::http::kUnavailable,
                                     base::fail("too many large requests are arriving").fix("try again shortly")));
    }
    reserved_body_bytes_ = size;
    shared_.large_body_bytes += size;
  }
  input_.reserve(size + kReadBytes);
  if (base::to_lower(parser_.head().header("Expect")) != "100-continue") return read_body();
  send("HTTP/1.1 100 Continue\r\n\r\n", &HttpConnection::read_body);
}

void HttpConnection::refuse_body(HttpServer::Reply refusal) {
  sender_.caller.refusal = std::move(refusal);
  run_off_loop([this] { return shared_.router.answer(parser_.head(), sender_, ""); });
}

void HttpConnection::read_body() {
  const uint64_t size = *parser_.head().content_length;
  if (input_.size() < size) return receive(read_deadline(), &HttpConnection::read_body);
  input_.resize(size);
  run_off_loop([this] { return shared_.router.answer(parser_.head(), sender_, input_); });
}

void HttpConnection::run_off_loop(const std::function<std::optional<HttpServer::Reply>()>& work) {
  const auto job = [this, work] {
    std::optional<HttpServer::Reply> answer;
    try {
      answer = work();
    } catch (const std::exception& error) {
      answer = internal_error(error);
    }
    shared_.loop.post([this, bytes = answer ? serialize_reply(*answer, parser_.head()) : ""]() mutable {
      if (worker_.joinable()) worker_.join();
      bytes.empty() ? begin_body() : send(std::move(bytes), &HttpConnection::finish_reply);
    });
  };
  try {
    worker_ = std::jthread(job);
  } catch (const std::system_error&) {
    job();  // The system could not start a thread.
  }
}

void HttpConnection::reply(const HttpServer::Reply& answer) {
  send(serialize_reply(answer, parser_.head()), &HttpConnection::finish_reply);
}

void HttpConnection::finish_reply() {
  socket_.close_write();
  discard_until_ = std::max(discard_until_, shared_.loop.now() + kLinger);
  discard_input();
}

// Closing a socket that has unread bytes resets it, and the client may then lose the reply.
void HttpConnection::discard_input() {
  input_.clear();
  receive(std::min(discard_until_, shared_.loop.now() + kMaxReadPause), &HttpConnection::discard_input);
}

void HttpConnection::close() { std::exchange(closed_, nullptr)(); }

base::Instant HttpConnection::read_deadline() const {
  return std::min(request_deadline_, shared_.loop.now() + kMaxReadPause);
}

void HttpConnection::receive(base::Instant deadline, Step next) {
  if (stopping_ || deadline <= shared_.loop.now()) return close();
  awaits_input_ = true;
  timeout_ = shared_.loop.at(deadline, [this] { close(); });
  socket_.when_readable([this, next] {
    awaits_input_ = false;
    timeout_.reset();
    std::array<char, kReadBytes> buffer;
    const std::optional<size_t> count = socket_.read(buffer);
    if (!count) return close();
    input_.append(buffer.data(), *count);
    (this->*next)();
  });
}

void HttpConnection::send(std::string bytes, Step next) {
  output_ = std::move(bytes);
  send_from(0, next);
}

void HttpConnection::send_from(size_t offset, Step next) {
  timeout_.reset();
  while (offset < output_.size()) {
    const std::optional<size_t> count = socket_.write(std::string_view(output_).substr(offset), false);
    if (!count) return close();
    if (*count == 0) {
      timeout_ = shared_.loop.at(shared_.loop.now() + kMaxWritePause, [this] { close(); });
      return socket_.when_writable([this, offset, next] { send_from(offset, next); });
    }
    offset += *count;
  }
  (this->*next)();
}

}  // namespace app
