#include "stream/native/connection.h"

#include "broker/protocol/cluster_messages.h"
#include "broker/protocol/security_messages.h"

namespace stream::native {

std::shared_ptr<Connection> Connection::open(base::EventLoop& loop, base::Address address, const base::Address& target,
                                             const Credentials& credentials) {
  std::shared_ptr<Connection> connection(new Connection(loop, std::move(address), credentials));
  loop.post([&loop, weak = std::weak_ptr(connection), target] {
    base::dial(loop, target, [weak](base::Result<base::Socket> socket) {
      if (const auto self = weak.lock(); self && !self->closed_) self->connected(std::move(socket));
    });
  });
  return connection;
}

base::Scheduler::Task Connection::later(void (Connection::*step)()) {
  return [weak = weak_from_this(), step] {
    if (const auto self = weak.lock(); self && !self->closed_) ((*self).*step)();
  };
}

void Connection::connected(base::Result<base::Socket> socket) {
  if (!socket) return close();
  socket_ = *std::move(socket);
  if (credentials_.tls) {
    if (const base::Result<> begun = socket_->begin_tls(*credentials_.tls, address_.host); !begun) {
      return close(begun.error().message);
    }
  }
  socket_->when_writable(later(&Connection::complete_handshake));
}

void Connection::complete_handshake() {
  const base::Result<bool> done = socket_->complete_handshake();
  if (!done) return close(socket_->failure());
  if (!*done) return socket_->when_readable(later(&Connection::complete_handshake));
  socket_->when_readable(later(&Connection::read));
  credentials_.password.empty() ? become_ready() : log_in();
}

void Connection::log_in() {
  login_.emplace(credentials_.user, credentials_.password);
  // A refusal of the mechanism shows in the answer to the next request.
  const broker::SaslHandshakeRequest handshake{std::string(base::mechanism_name(ScramLogin::kHash))};
  transmit({encode_request(handshake), {}, [](const auto& /*frame*/) {}});
  authenticate(login_->first_message(), [this](std::string_view challenge) {
    std::optional<std::string> proof = login_->final_message(challenge);
    if (!proof) return close("a broker's SCRAM challenge is malformed");
    authenticate(*std::move(proof), [this](std::string_view verifier) {
      login_->accepts(verifier) ? become_ready() : close("a broker does not know the cluster's secret");
    });
  });
}

void Connection::authenticate(std::string token, std::function<void(std::string_view)> next) {
  using broker::SaslAuthenticateRequest;
  // Only read() passes a frame, and it keeps the connection alive meanwhile.
  transmit({encode_request(SaslAuthenticateRequest{{std::move(token)}}),
            {},
            [this, next = std::move(next)](const auto& frame) {
              if (!frame) return;
              const auto reply = decode_reply<SaslAuthenticateRequest>(frame);
              if (reply && reply->error == ErrorCode::kNone) return next(reply->token.bytes);
              close("the login failed: " + (reply ? reply->message.value_or("") : reply.error().message));
            }});
}

void Connection::become_ready() {
  ready_ = true;
  login_.reset();
  for (Request& request : std::exchange(held_, {})) transmit(std::move(request));
}

void Connection::send(std::string frame, base::Millis wait, OnFrame done) {
  if (is_idle()) active_at_ = loop_.now();
  Request request{std::move(frame), wait, std::move(done)};
  ready_ || closed_ ? transmit(std::move(request)) : held_.push_back(std::move(request));
}

void Connection::end_wait() {
  send(encode_request(broker::ApiVersionsRequest{}), {}, [](const auto& /*frame*/) {});
}

base::Millis Connection::allowed_wait() const {
  return unanswered_.empty() ? base::Millis() : unanswered_.front().wait;
}

void Connection::transmit(Request request) {
  if (closed_) return loop_.post([done = std::move(request.done)] { done(std::unexpected(ApiError{kNetworkError})); });
  unsent_.push_back(std::exchange(request.frame, {}));
  unanswered_.push_back(std::move(request));
  write();
}

void Connection::resume_writing() {
  awaiting_room_ = false;
  write();
}

void Connection::write() {
  while (!awaiting_room_ && !unsent_.empty()) {
    const std::optional<size_t> count = socket_->write(std::string_view(unsent_.front()).substr(sent_bytes_), false);
    if (!count) return close(socket_->failure());
    if (*count == 0) {
      awaiting_room_ = true;
      return socket_->when_writable(later(&Connection::resume_writing));
    }
    sent_bytes_ += *count;
    // The kernel takes a short request whether or not the broker lives, so only a long one shows progress.
    if (sent_bytes_ != *count) active_at_ = loop_.now();
    if (sent_bytes_ < unsent_.front().size()) continue;
    unsent_.pop_front();
    sent_bytes_ = 0;
  }
}

bool Connection::read_into(std::span<char> room) {
  while (filled_ < room.size()) {
    const std::optional<size_t> count = socket_->read(room.subspan(filled_));
    if (!count) close(socket_->failure());
    if (count == 0) socket_->when_readable(later(&Connection::read));
    if (count.value_or(0) == 0) return false;
    filled_ += *count;
    active_at_ = loop_.now();
  }
  filled_ = 0;
  return true;
}

void Connection::read() {
  while (!closed_) {
    if (!incoming_) {
      if (!read_into(size_)) return;
      const auto size = base::load_be<int32_t>(size_.data());
      if (size < 0 || unanswered_.empty()) return close("it does not speak Kafka's protocol");
      incoming_ = std::make_shared<std::string>();
      incoming_->resize_and_overwrite(size, [size](char* /*bytes*/, size_t /*room*/) { return size; });
    }
    if (!read_into(*incoming_)) return;
    const OnFrame done = std::move(unanswered_.front().done);
    unanswered_.pop_front();
    done(std::exchange(incoming_, nullptr));
  }
}

void Connection::close(std::string_view reason) {
  if (std::exchange(closed_, true)) return;
  const ApiError error{kNetworkError, reason.empty() ? "" : fmt::format("{}: {}", address_.text(), reason)};
  socket_.reset();
  unsent_.clear();
  incoming_.reset();
  for (std::deque<Request>* requests : {&unanswered_, &held_}) {
    for (Request& request : std::exchange(*requests, {})) {
      loop_.post([done = std::move(request.done), error] { done(std::unexpected(error)); });
    }
  }
}

}  // namespace stream::native
