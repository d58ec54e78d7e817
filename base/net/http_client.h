#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files/descriptor.h"
#include "base/net/mail.h"
#include "base/result.h"
#include "base/tasks/task.h"

/// The wrapper around libcurl. No error repeats any part of a URL, since a URL can be a secret.
namespace base {

class SmtpPool;

struct HttpRequest {
  std::string method;
  std::string url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  /// If set, the URL is an SMTP server's, the body is a whole message, and the method and headers are not used.
  std::optional<MailEnvelope> mail;
};

struct HttpReply {
  enum class Cause { kOther, kUnreachable, kUntrustedServer, kBadClientCertificate };

  int status = 0;       ///< Zero if no whole reply came.
  std::string failure;  ///< Why none came.
  std::string body;     ///< Its start, if it is long.
  std::optional<Seconds> retry_after;
  Cause cause = Cause::kOther;          ///< Of the failure.
  std::chrono::microseconds elapsed{};  ///< From the start of the request to its end.
  std::optional<MailOutcome> mail;      ///< Of an SMTP exchange, whose last reply gives the status and the body.
};

/// Paths of PEM files. Each may be empty.
struct TlsFiles {
  std::string ca;    ///< Trusted in place of the system's authorities.
  std::string cert;  ///< The client's certificate.
  std::string key;   ///< Its private key, unless that is in `cert`.
};

/// Whether `text` can be a header's name, or its value.
bool is_header_name(std::string_view text);
bool is_header_value(std::string_view text);

/// Runs many requests at once. HttpClient implements it, and so does the simulator. For one thread, except wake().
class HttpRequests {
 public:
  using Tag = uint64_t;

  virtual ~HttpRequests() = default;

  /// `tag` must not be that of a running request.
  virtual Result<> start(Tag tag, HttpRequest request) = 0;
  virtual void cancel(Tag tag) = 0;

  /// Does what can be done without waiting, and gives the requests that have ended.
  virtual Result<std::vector<std::pair<Tag, HttpReply>>> advance() = 0;

  /// What to wait for before advance() has work, or `until`.
  [[nodiscard]] virtual Wait next_wait(Instant until) const = 0;
  /// Waits for that, or until wake() is called.
  virtual Result<> wait(Instant until) = 0;
  virtual void wake() = 0;
};

/// Runs requests over kept-alive connections. It follows no redirect, and gives up on a reply that is
/// too long. Requests to this machine use no proxy. Mail goes through an SmtpPool.
class HttpClient final : public HttpRequests {
 public:
  /// `timeout` covers a whole request, from connecting to the reply's end.
  static Result<std::unique_ptr<HttpClient>> create(int max_connections, Millis timeout, TlsFiles tls = {});
  ~HttpClient() override;

  /// Makes one HTTP request, through no proxy, and waits for the reply. Its body is kept whole, however long.
  static Result<HttpReply> call(HttpRequest request, Millis connect_timeout, Millis timeout, const TlsFiles& tls);

  /// From now on, the body of each reply is kept whole, however long.
  void keep_whole_replies() { keeps_whole_replies_ = true; }

  Result<> start(Tag tag, HttpRequest request) override;
  void cancel(Tag tag) override;
  Result<std::vector<std::pair<Tag, HttpReply>>> advance() override;
  [[nodiscard]] Wait next_wait(Instant until) const override;
  Result<> wait(Instant until) override;
  void wake() override;

 private:
  struct Transfer;
  friend struct HttpCallbacks;
  HttpClient(void* multi, Millis timeout, TlsFiles tls);

  Result<> start_mail(Tag tag, HttpRequest request);

  void* multi_;
  Millis timeout_;
  TlsFiles tls_;
  bool keeps_whole_replies_ = false;
  Descriptor sockets_;  ///< An epoll set of those that libcurl waits on.
  Descriptor wake_;
  std::optional<Instant> timed_out_at_;  ///< Of the last request that did.
  std::optional<Instant> timer_;
  std::map<Tag, std::unique_ptr<Transfer>> transfers_;
  std::unique_ptr<SmtpPool> mail_;  ///< Null until the first message. Its descriptor is in `sockets_` too.
};

}  // namespace base
