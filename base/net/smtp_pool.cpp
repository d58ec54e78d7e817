#include "base/net/smtp_pool.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <system_error>

#include "base/assert.h"

namespace base {
namespace {

bool fits_in_command(std::string_view address) {
  return !address.empty() &&
         std::ranges::all_of(address, [](char letter) { return letter > ' ' && letter != '<' && letter != '>'; });
}

}  // namespace

SmtpPool::SmtpPool(Millis timeout, TlsFiles tls)
    : timeout_(timeout), tls_(std::move(tls)), ended_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

Result<> SmtpPool::start(Tag tag, HttpRequest request) {
  WT_ASSERT(!running_.contains(tag));
  if (!fits_in_command(request.mail->sender) || !std::ranges::all_of(request.mail->recipients, fits_in_command))
    return fail("a message has a malformed address");
  if (unused_.empty()) unused_.push_back(std::make_unique<SmtpConnection>(timeout_, tls_));
  Exchange& exchange = running_[tag];
  exchange.connection = std::move(unused_.back());
  unused_.pop_back();
  try {
    exchange.thread = std::jthread([this, &exchange, request = std::move(request)](const std::stop_token& stop) {
      exchange.reply = exchange.connection->send(request, stop);
      exchange.has_ended = true;
      ::eventfd_write(ended_.get(), 1);
    });
  } catch (const std::system_error& error) {
    running_.erase(tag);
    return transient("cannot start a thread to send a message: {}", error.code().message());
  }
  return {};
}

std::vector<std::pair<SmtpPool::Tag, HttpReply>> SmtpPool::take_ended() {
  eventfd_t count = 0;
  ::eventfd_read(ended_.get(), &count);
  std::vector<std::pair<Tag, HttpReply>> ended;
  for (auto& [tag, exchange] : running_) {
    if (!exchange.has_ended) continue;
    exchange.thread.join();
    ended.emplace_back(tag, std::move(exchange.reply));
    unused_.push_back(std::move(exchange.connection));
  }
  for (const auto& [tag, reply] : ended) running_.erase(tag);
  return ended;
}

}  // namespace base
