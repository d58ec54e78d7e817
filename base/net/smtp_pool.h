#pragma once

#include <atomic>
#include <map>
#include <thread>

#include "base/net/smtp_connection.h"

namespace base {

/// Runs many SMTP exchanges at once, over connections that it keeps. For one thread.
///
/// Each running exchange has a thread, because libcurl blocks while a server works on a message, even in its multi
/// interface. There one slow reply would hold up every other exchange, and the caller too.
class SmtpPool {
 public:
  using Tag = HttpRequests::Tag;

  SmtpPool(Millis timeout, TlsFiles tls);

  /// Becomes readable when take_ended() has something. Negative if the system had none to give.
  [[nodiscard]] int descriptor() const { return ended_.get(); }
  [[nodiscard]] bool is_idle() const { return running_.empty(); }

  /// These are as in HttpRequests. `request` must have its `mail`.
  Result<> start(Tag tag, HttpRequest request);
  void cancel(Tag tag) { running_.erase(tag); }
  std::vector<std::pair<Tag, HttpReply>> take_ended();

 private:
  struct Exchange {
    std::unique_ptr<SmtpConnection> connection;
    HttpReply reply;
    std::atomic<bool> has_ended = false;
    std::jthread thread;  ///< Last, so that it is stopped and joined before the others go.
  };

  Millis timeout_;
  TlsFiles tls_;
  Descriptor ended_;
  std::vector<std::unique_ptr<SmtpConnection>> unused_;  ///< The one that was used last is at the back.
  std::map<Tag, Exchange> running_;
};

}  // namespace base
