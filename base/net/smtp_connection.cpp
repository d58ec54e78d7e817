#include "base/net/smtp_connection.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/assert.h"
#include "base/net/curl_transfer.h"
#include "base/text/text.h"

namespace base {

struct SmtpCallbacks {
  static size_t read(char* into, size_t one, size_t count, SmtpConnection* connection) {
    const size_t size = connection->unsent_.copy(into, one * count);
    connection->unsent_.remove_prefix(size);
    return size;
  }

  static size_t discard(char* /*data*/, size_t one, size_t count, void* /*unused*/) { return one * count; }

  static int trace(CURL* /*easy*/, curl_infotype type, char* data, size_t size, SmtpConnection* connection) {
    if (type == CURLINFO_HEADER_IN) connection->transcript_.received({data, size});
    if (type != CURLINFO_HEADER_OUT) return 0;
    connection->transcript_.sent({data, size});
    // libcurl would wait for the reply to QUIT, beyond its timeout, even from a server that has stopped answering.
    if (connection->transcript_.has_quit()) connection->shut_down(SHUT_RD);
    return 0;
  }

  static int progress(SmtpConnection* connection, curl_off_t /*to_receive*/, curl_off_t /*received*/,
                      curl_off_t /*to_send*/, curl_off_t /*sent*/) {
    return connection->stop_.stop_requested() ? 1 : 0;
  }

  static int opened(SmtpConnection* connection, curl_socket_t socket, curlsocktype /*purpose*/) {
    ::fcntl(socket, F_SETFD, FD_CLOEXEC);
    const std::scoped_lock lock(connection->mutex_);
    connection->is_reused_ = false;
    connection->sockets_.push_back(socket);
    return CURL_SOCKOPT_OK;
  }

  static int close(SmtpConnection* connection, curl_socket_t socket) {
    const std::scoped_lock lock(connection->mutex_);
    std::erase(connection->sockets_, socket);
    return ::close(socket);
  }
};

void SmtpConnection::disconnect() {
  // The server still gets QUIT, but its reply is not waited for.
  shut_down(SHUT_RD);
  curl_easy_cleanup(std::exchange(easy_, nullptr));
}

void SmtpConnection::shut_down(int how) {
  const std::scoped_lock lock(mutex_);
  for (const int socket : sockets_) ::shutdown(socket, how);
}

void SmtpConnection::configure_connection(const HttpRequest& request) {
  using enum MailEnvelope::StartTls;
  const MailEnvelope& mail = *request.mail;
  curl_easy_reset(easy_);
  curl_easy_setopt(easy_, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy_, CURLOPT_PROTOCOLS_STR, "smtp,smtps");
  curl_easy_setopt(easy_, CURLOPT_PROXY, "");
  curl_easy_setopt(easy_, CURLOPT_TIMEOUT_MS, static_cast<long>(timeout_.count()));
  curl_easy_setopt(easy_, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy_, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(easy_, CURLOPT_MAXCONNECTS, 1L);

  use_tls_files(easy_, tls_);
  if (mail.start_tls == kRequired) curl_easy_setopt(easy_, CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_ALL));
  if (mail.start_tls == kIfOffered && to_lower(request.url).starts_with("smtp://")) {
    curl_easy_setopt(easy_, CURLOPT_USE_SSL, static_cast<long>(CURLUSESSL_TRY));
    curl_easy_setopt(easy_, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(easy_, CURLOPT_SSL_VERIFYHOST, 0L);
  }
  if (!mail.user.empty()) {
    curl_easy_setopt(easy_, CURLOPT_USERNAME, mail.user.c_str());
    curl_easy_setopt(easy_, CURLOPT_PASSWORD, mail.password.c_str());
    // libcurl prefers ways such as Kerberos and NTLM, which servers offer also to accounts that cannot use them.
    curl_easy_setopt(easy_, CURLOPT_LOGIN_OPTIONS, "AUTH=PLAIN;AUTH=LOGIN");
  }

  curl_easy_setopt(easy_, CURLOPT_READFUNCTION, SmtpCallbacks::read);
  curl_easy_setopt(easy_, CURLOPT_READDATA, this);
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, SmtpCallbacks::discard);
  curl_easy_setopt(easy_, CURLOPT_DEBUGFUNCTION, SmtpCallbacks::trace);
  curl_easy_setopt(easy_, CURLOPT_DEBUGDATA, this);
  curl_easy_setopt(easy_, CURLOPT_VERBOSE, 1L);
  curl_easy_setopt(easy_, CURLOPT_XFERINFOFUNCTION, SmtpCallbacks::progress);
  curl_easy_setopt(easy_, CURLOPT_XFERINFODATA, this);
  curl_easy_setopt(easy_, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(easy_, CURLOPT_SOCKOPTFUNCTION, SmtpCallbacks::opened);
  curl_easy_setopt(easy_, CURLOPT_SOCKOPTDATA, this);
  curl_easy_setopt(easy_, CURLOPT_CLOSESOCKETFUNCTION, SmtpCallbacks::close);
  curl_easy_setopt(easy_, CURLOPT_CLOSESOCKETDATA, this);
}

void SmtpConnection::configure_message(const HttpRequest& request, curl_slist* recipients) {
  if (recipients == nullptr) {
    curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, fmt::format("MAIL FROM:<{}>", request.mail->sender).c_str());
    return;
  }
  curl_easy_setopt(easy_, CURLOPT_MAIL_FROM, request.mail->sender.c_str());
  curl_easy_setopt(easy_, CURLOPT_MAIL_RCPT, recipients);
  curl_easy_setopt(easy_, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L);
  curl_easy_setopt(easy_, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy_, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
}

HttpReply SmtpConnection::send(const HttpRequest& request, const std::stop_token& stop) {
  stop_ = stop;
  const std::stop_callback interrupt(stop, [this] { shut_down(SHUT_RDWR); });
  HttpReply reply = exchange(request);
  return was_stale(reply) && !stop.stop_requested() ? exchange(request) : reply;
}

HttpReply SmtpConnection::exchange(const HttpRequest& request) {
  if (easy_ == nullptr) easy_ = curl_easy_init();
  if (easy_ == nullptr) return {.failure = "cannot create an SMTP client", .mail = MailOutcome()};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> recipients(nullptr, curl_slist_free_all);
  for (const std::string& address : request.mail->recipients) {
    recipients.reset(curl_slist_append(recipients.release(), address.c_str()));
    WT_ASSERT(recipients);
  }
  configure_connection(request);
  configure_message(request, recipients.get());
  unsent_ = request.body;
  transcript_ = {};
  is_reused_ = !sockets_.empty();
  const Instant start = now();
  const CURLcode code = curl_easy_perform(easy_);
  HttpReply reply = reply_of(code);
  // libcurl's own figure ends before the server has answered the message.
  reply.elapsed = std::chrono::duration_cast<std::chrono::microseconds>(now() - start);
  // libcurl would keep a connection whose message timed out, and take the late reply for that to its next command.
  if (code != CURLE_OK || !recipients) disconnect();
  return reply;
}

HttpReply SmtpConnection::reply_of(CURLcode code) const {
  using enum MailOutcome::Step;
  HttpReply reply = code == CURLE_OK ? HttpReply() : failed_transfer(easy_, code, timeout_);
  reply.mail = transcript_.outcome();
  const std::optional<SmtpReply>& last = transcript_.last_reply();
  if (last && (code == CURLE_OK || last->code >= 400 || !reply.mail->reached.empty())) {
    reply.status = last->code;
    reply.body = last->text;
    reply.failure.clear();
  } else if (code == CURLE_USE_SSL_FAILED || code == CURLE_SSL_CONNECT_ERROR) {
    reply.mail->step = kTls;
    if (code == CURLE_USE_SSL_FAILED) reply.failure = "it does not offer STARTTLS";
  } else if (code == CURLE_LOGIN_DENIED) {
    reply.mail->step = kLogin;
    reply.failure = "it takes neither AUTH PLAIN nor AUTH LOGIN";
  }
  return reply;
}

bool SmtpConnection::was_stale(const HttpReply& reply) const {
  const bool is_passing = reply.status == 0 || reply.status / 100 == 4;
  return is_reused_ && reply.mail->step <= MailOutcome::Step::kSender && is_passing && reply.elapsed < timeout_;
}

}  // namespace base
