#include "base/net/http_client.h"

#include <curl/curl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "base/assert.h"
#include "base/net/curl_transfer.h"
#include "base/net/smtp_pool.h"
#include "base/net/url.h"
#include "base/text/text.h"

namespace base {
namespace {

constexpr size_t kKeptBodyBytes = 1024;
/// A longer body is taken for one that never ends.
constexpr size_t kMaxBodyMegabytes = 4;
constexpr size_t kMaxBodyBytes = kMaxBodyMegabytes << 20;
constexpr size_t kSocketsAtOnce = 256;
constexpr size_t kMaxHeaderBytes = 128 << 10;

Result<> checked(CURLMcode code) {
  if (code == CURLM_OK) return {};
  return transient("the HTTP client failed: {}", curl_multi_strerror(code));
}

}  // namespace

bool is_header_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return letter > 0 && (std::isalnum(letter) != 0 || std::string_view("!#$%&'*+-.^_`|~").contains(letter));
  });
}

bool is_header_value(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char byte) { return (byte < ' ' && byte != '\t') || byte == 0x7F; });
}

struct HttpClient::Transfer {
  Tag tag = 0;
  std::string sent_body;
  std::string body;
  size_t body_bytes = 0;
  size_t header_bytes = 0;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};

  static size_t take_body(char* data, size_t /*one*/, size_t size, Transfer* transfer) {
    transfer->body.append(data, std::min(size, kKeptBodyBytes - transfer->body.size()));
    return (transfer->body_bytes += size) > kMaxBodyBytes ? 0 : size;
  }

  static size_t take_whole_body(char* data, size_t /*one*/, size_t size, Transfer* transfer) {
    transfer->body.append(data, size);
    return size;
  }

  static size_t take_header(char* /*data*/, size_t /*one*/, size_t size, Transfer* transfer) {
    return (transfer->header_bytes += size) > kMaxHeaderBytes ? 0 : size;
  }

  void add_header(const std::string& line) {
    headers.reset(curl_slist_append(headers.release(), line.c_str()));
    WT_ASSERT(headers);
  }

  void configure(const HttpRequest& request, Millis timeout) {
    // Otherwise libcurl spends a round trip on "Expect: 100-continue" before a large body.
    add_header("Expect:");
    // libcurl drops a header with nothing after its colon, and has this spelling for an empty one.
    for (const auto& [name, value] : request.headers) {
      add_header(trim(value).empty() ? name + ";" : fmt::format("{}: {}", name, value));
    }
    CURL* easy = handle.get();
    curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    if (const std::optional<Url> url = Url::parse(request.url); url && is_loopback(to_lower(url->host)))
      curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
    // libcurl would give even an empty body a Content-Type, and some servers refuse a DELETE that has one.
    if (!sent_body.empty() || request.method != "DELETE") {
      curl_easy_setopt(easy, CURLOPT_POSTFIELDS, sent_body.data());
      curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(sent_body.size()));
    }
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(timeout.count()));
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    // A name lookup that hangs is left to end by itself, and does not hold up the other requests.
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, this);
  }

  HttpReply finish(CURLcode code, Millis timeout) {
    if (code != CURLE_OK) {
      HttpReply failed = failed_transfer(handle.get(), code, timeout);
      if (header_bytes > kMaxHeaderBytes) failed.failure = "its headers are too long";
      if (body_bytes > kMaxBodyBytes)
        failed.failure = fmt::format("its body had not ended after {} MB", kMaxBodyMegabytes);
      return failed;
    }
    long status = 0;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle.get(), CURLINFO_RETRY_AFTER, &retry_after);
    HttpReply reply{
        .status = static_cast<int>(status), .body = std::move(body), .elapsed = transfer_time(handle.get())};
    if (retry_after > 0) reply.retry_after = Seconds(retry_after);
    return reply;
  }
};

/// For libcurl's multi_socket interface. Its simpler one would poll every connection whenever one has data.
struct HttpCallbacks {
  static int watch(CURL* /*easy*/, curl_socket_t socket, int what, HttpClient* client, void* /*of_socket*/) {
    epoll_event event{((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
                      {.fd = socket}};
    const int set = client->sockets_.get();
    // A socket that cannot be watched makes its request time out.
    if (::epoll_ctl(set, what == CURL_POLL_REMOVE ? EPOLL_CTL_DEL : EPOLL_CTL_ADD, socket, &event) != 0 &&
        errno == EEXIST) {
      ::epoll_ctl(set, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
  }

  static int set_timer(CURLM* /*multi*/, long ms, HttpClient* client) {
    client->timer_ = ms < 0 ? std::nullopt : std::optional(now() + Millis(ms));
    return 0;
  }
};

HttpClient::HttpClient(void* multi, Millis timeout, TlsFiles tls)
    : multi_(multi),
      timeout_(timeout),
      tls_(std::move(tls)),
      sockets_(::epoll_create1(EPOLL_CLOEXEC)),
      wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, HttpCallbacks::watch);
  curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, HttpCallbacks::set_timer);
  curl_multi_setopt(multi, CURLMOPT_TIMERDATA, this);
}

Result<std::unique_ptr<HttpClient>> HttpClient::create(int max_connections, Millis timeout, TlsFiles tls) {
  static const CURLcode kInitialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = kInitialised == CURLE_OK ? curl_multi_init() : nullptr;
  if (multi == nullptr) return transient("cannot create an HTTP client");
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, static_cast<long>(max_connections));
  // No HTTP/2 multiplexing: libcurl would go on using a dead shared connection after a request on it timed out.
  curl_multi_setopt(multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
  std::unique_ptr<HttpClient> client(new HttpClient(multi, timeout, std::move(tls)));
  if (client->sockets_.get() < 0 || client->wake_.get() < 0)
    return transient("cannot create an HTTP client: {}", errno_text(errno));
  return client;
}

HttpClient::~HttpClient() {
  while (!transfers_.empty()) cancel(transfers_.begin()->first);
  curl_multi_cleanup(multi_);
}

Result<HttpReply> HttpClient::call(HttpRequest request, Millis connect_timeout, Millis timeout, const TlsFiles& tls) {
  Transfer transfer;
  CURL* easy = transfer.handle.get();
  if (easy == nullptr) return transient("cannot create an HTTP request");
  transfer.sent_body = std::move(request.body);
  transfer.configure(request, timeout);
  use_tls_files(easy, tls);
  if (request.method == "GET") curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(easy, CURLOPT_PROXY, "");
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(connect_timeout.count()));
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, Transfer::take_whole_body);
  return transfer.finish(curl_easy_perform(easy), timeout);
}

Result<> HttpClient::start_mail(Tag tag, HttpRequest request) {
  if (!mail_) {
    auto pool = std::make_unique<SmtpPool>(timeout_, tls_);
    epoll_event event{EPOLLIN, {.fd = pool->descriptor()}};
    if (::epoll_ctl(sockets_.get(), EPOLL_CTL_ADD, pool->descriptor(), &event) != 0)
      return transient("cannot create an SMTP client: {}", errno_text(errno));
    mail_ = std::move(pool);
  }
  return mail_->start(tag, std::move(request));
}

Result<> HttpClient::start(Tag tag, HttpRequest request) {
  if (request.mail) return start_mail(tag, std::move(request));
  WT_ASSERT(!transfers_.contains(tag));
  for (const auto& [name, value] : request.headers) {
    if (!is_header_name(name) || !is_header_value(value)) return fail("a request has a malformed header");
  }
  auto transfer = std::make_unique<Transfer>();
  if (!transfer->handle) return transient("cannot create an HTTP request");
  transfer->tag = tag;
  transfer->sent_body = std::move(request.body);
  transfer->configure(request, timeout_);
  use_tls_files(transfer->handle.get(), tls_);
  if (keeps_whole_replies_) curl_easy_setopt(transfer->handle.get(), CURLOPT_WRITEFUNCTION, Transfer::take_whole_body);
  // Reuse no connection from before the last timeout. They have often all died, and each would cost a timeout too.
  if (timed_out_at_) {
    const long seconds_since = std::chrono::floor<Seconds>(now() - *timed_out_at_).count();
    curl_easy_setopt(transfer->handle.get(), CURLOPT_MAXLIFETIME_CONN, std::max(seconds_since, 1L));
  }
  WT_TRY(checked(curl_multi_add_handle(multi_, transfer->handle.get())));
  transfers_[tag] = std::move(transfer);
  return {};
}

void HttpClient::cancel(Tag tag) {
  if (mail_) mail_->cancel(tag);
  if (const auto entry = transfers_.extract(tag)) curl_multi_remove_handle(multi_, entry.mapped()->handle.get());
}

Result<std::vector<std::pair<HttpClient::Tag, HttpReply>>> HttpClient::advance() {
  int count = 0;
  std::array<epoll_event, kSocketsAtOnce> events;
  const int ready = ::epoll_wait(sockets_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
    if (mail_ && event.data.fd == mail_->descriptor()) continue;
    // libcurl learns of a failure by trying the socket.
    const bool failed = (event.events & (EPOLLERR | EPOLLHUP)) != 0;
    const int what = (failed || (event.events & EPOLLIN) != 0 ? CURL_CSELECT_IN : 0) |
                     ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0);
    WT_TRY(checked(curl_multi_socket_action(multi_, event.data.fd, what, &count)));
  }
  if (timer_ && *timer_ <= now()) {
    timer_.reset();
    WT_TRY(checked(curl_multi_socket_action(multi_, CURL_SOCKET_TIMEOUT, 0, &count)));
  }
  std::vector<std::pair<Tag, HttpReply>> ended;
  if (mail_) ended = mail_->take_ended();
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    Transfer* transfer = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    if (message->data.result == CURLE_OPERATION_TIMEDOUT) timed_out_at_ = now();
    ended.emplace_back(transfer->tag, transfer->finish(message->data.result, timeout_));
    cancel(transfer->tag);
  }
  return ended;
}

Wait HttpClient::next_wait(Instant until) const {
  const bool is_idle = transfers_.empty() && (!mail_ || mail_->is_idle());
  return {std::min(until, timer_.value_or(until)), is_idle ? -1 : sockets_.get()};
}

Result<> HttpClient::wait(Instant until) {
  const Wait next = next_wait(until);
  const Millis timeout = std::max(std::chrono::ceil<Millis>(next.until - now()), Millis(0));
  std::array<pollfd, 2> watched = {{{wake_.get(), POLLIN, 0}, {next.descriptor, POLLIN, 0}}};
  if (::poll(watched.data(), watched.size(), static_cast<int>(timeout.count())) < 0 && errno != EINTR) {
    return transient("the HTTP client failed: {}", errno_text(errno));
  }
  eventfd_t wakes = 0;
  if (watched[0].revents != 0) ::eventfd_read(wake_.get(), &wakes);
  return {};
}

void HttpClient::wake() { ::eventfd_write(wake_.get(), 1); }

}  // namespace base
