#include "app/http/http_server.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <httplib.h>
#include <sys/socket.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <list>

#include "base/files/descriptor.h"
#include "base/net/http_client.h"
#include "tests/support/expect.h"

namespace {

/// A client that sends exactly the bytes that it is given.
class RawClient {
 public:
  RawClient(uint16_t port, std::string_view bytes) : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    send(bytes);
  }

  void send(std::string_view bytes) { ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  /// Empty once the server has closed the connection.
  std::string read_some() {
    char buffer[4096];
    return {buffer, static_cast<size_t>(std::max<ssize_t>(::recv(socket_.get(), buffer, sizeof buffer, 0), 0))};
  }

  std::string read_all() {
    std::string all;
    for (std::string part = read_some(); !part.empty(); part = read_some()) all += part;
    return all;
  }

 private:
  base::Descriptor socket_;
};

class HttpServing : public testing::Test {
 protected:
  using Reply = app::HttpServer::Reply;
  static constexpr size_t kLargeReplyBytes = 12 << 20;

  HttpServing() {
    routes.get["/echo"] = routes.post["/echo"] = [](const std::string& body) { return Reply{.body = body}; };
    routes.get["/large"] = [](const std::string&) { return Reply{.body = std::string(kLargeReplyBytes, 'x')}; };
    routes.get["/throw"] = [](const std::string&) -> Reply { throw std::runtime_error("as the test wants"); };
    routes.get["/block"] = [this](const std::string&) {
      blocked = true;
      blocked.wait(true);
      return Reply{.body = "released"};
    };
    restart();
  }

  void restart() {
    server.reset();
    server = support::must(app::HttpServer::start(address, routes));
  }

  void release() {
    blocked = false;
    blocked.notify_all();
  }

  [[nodiscard]] std::string exchange(std::string_view request) const {
    return RawClient(address.port, request).read_all();
  }

  [[nodiscard]] std::string status_of(std::string_view request) const {
    return exchange(request).substr(std::string_view("HTTP/1.1 ").size(), 3);
  }

  static std::string post_head(size_t size, std::string_view more = "") {
    return fmt::format("POST /echo HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {}\r\n{}\r\n", size,
                       more);
  }

  static ptrdiff_t thread_count() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), std::filesystem::directory_iterator());
  }

  const base::Address address = support::must(base::reserve_loopback_address());
  std::atomic<bool> blocked = false;
  app::HttpServer::Routes routes;
  std::unique_ptr<app::HttpServer> server;
};

TEST_F(HttpServing, HandsAQueryOrABodyToItsHandler) {
  EXPECT_THAT(exchange("GET /%65cho?a=1+%26&b&&c=x=y HTTP/1.0\r\n\r\n"),
              testing::EndsWith(R"({"a":"1 &","b":"","c":"x=y"})"));
  EXPECT_THAT(exchange(post_head(2) + "{}and more"), testing::EndsWith("\r\n\r\n{}"));
  EXPECT_THAT(exchange("HEAD /echo HTTP/1.1\r\n\r\n"),
              testing::AllOf(testing::HasSubstr("X-Frame-Options: DENY"), testing::EndsWith("Length: 2\r\n\r\n")));
}

TEST_F(HttpServing, TakesARequestThatArrivesAByteAtATime) {
  const std::string request = post_head(2) + "{}";
  RawClient client(address.port, "");
  for (const char& byte : request) {
    client.send({&byte, 1});
    // A whole exchange gives the server time to read the byte.
    EXPECT_EQ(status_of("GET /v1 HTTP/1.1\r\n\r\n"), "200");
  }
  EXPECT_THAT(client.read_all(), testing::EndsWith("\r\n\r\n{}"));
}

TEST_F(HttpServing, SendsALargeReplyWholeAndCompressesItOnRequest) {
  const auto reply = base::HttpClient::call({.method = "GET", .url = "http://" + address.text() + "/large"},
                                            base::Seconds(30), base::Seconds(30), {});
  EXPECT_EQ(support::must(reply).body.size(), kLargeReplyBytes);
  const httplib::Result packed =
      httplib::Client(address.host, address.port).Get("/large", {{"Accept-Encoding", "br, gzip"}});
  ASSERT_TRUE(packed);
  EXPECT_EQ(packed->get_header_value("Content-Encoding"), "gzip");
  EXPECT_EQ(packed->body.size(), kLargeReplyBytes);
}

TEST_F(HttpServing, RefusesWhatIsMalformedOrTooLarge) {
  const std::string long_text(9000, 'x');
  std::string many_headers;
  while (many_headers.size() < 70'000) many_headers += "X-Header: value\r\n";
  EXPECT_EQ(status_of("\x16\x03\x01 not HTTP\r\n\r\n"), "400");
  EXPECT_EQ(status_of("GET /echo HTTP/1.1\r\nX: " + long_text + "\r\n\r\n"), "400");
  EXPECT_EQ(status_of(post_head(1, "Content-Length: 2\r\n") + "{}"), "400");
  EXPECT_EQ(status_of("GET /other HTTP/1.1\r\n\r\n"), "404");
  EXPECT_EQ(status_of("PUT /echo HTTP/1.1\r\nContent-Length: 0\r\n\r\n"), "404");
  EXPECT_EQ(status_of("POST /echo HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), "411");
  EXPECT_EQ(status_of(post_head(2, "Content-Encoding: gzip\r\n") + "{}"), "411");
  EXPECT_EQ(status_of(post_head(20 << 20) + std::string(20 << 20, ' ')), "413");
  EXPECT_EQ(status_of("GET /" + long_text + " HTTP/1.1\r\n\r\n"), "414");
  EXPECT_EQ(status_of("POST /echo HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}"), "415");
  EXPECT_EQ(status_of("GET /echo HTTP/1.1\r\n" + many_headers + "\r\n"), "431");
  EXPECT_EQ(status_of("GET /throw HTTP/1.1\r\n\r\n"), "500");
}

TEST_F(HttpServing, BoundsTheSumOfLargeBodies) {
  const std::string head = post_head(4 << 20, "Expect: 100-continue\r\n");
  std::list<RawClient> senders;
  for (int i = 0; i < 8; ++i)
    EXPECT_THAT(senders.emplace_back(address.port, head).read_some(), testing::HasSubstr(" 100 "));
  EXPECT_EQ(status_of(head), "503");
  EXPECT_EQ(status_of(post_head(2) + "{}"), "200");
  senders.clear();
  EXPECT_TRUE(support::eventually([&] { return RawClient(address.port, head).read_some().contains(" 100 "); }));
}

TEST_F(HttpServing, SlowClientsTakeNoThreadAndAreDropped) {
  const ptrdiff_t idle_threads = thread_count();
  std::list<RawClient> slow;
  for (int i = 0; i < 100; ++i) slow.emplace_back(address.port, "GET /echo HTTP/1.1\r\n");
  EXPECT_EQ(status_of("GET /echo HTTP/1.1\r\n\r\n"), "200");
  EXPECT_LE(thread_count(), idle_threads + 1);
  for (RawClient& client : slow) EXPECT_EQ(client.read_all(), "");
}

TEST_F(HttpServing, ServesClientsBeyondItsLimitOnceOthersHaveGone) {
  std::list<RawClient> silent;
  for (int i = 0; i < 300; ++i) silent.emplace_back(address.port, "");
  EXPECT_EQ(status_of("GET /echo HTTP/1.1\r\n\r\n"), "200");
}

TEST_F(HttpServing, ALongHandlerHoldsUpNobodyAndIsAnsweredBeforeTheServerStops) {
  RawClient waiting(address.port, "GET /block HTTP/1.1\r\n\r\n");
  ASSERT_TRUE(support::eventually([&] { return blocked.load(); }));
  RawClient unfinished(address.port, "GET /ec");
  EXPECT_EQ(status_of("GET /echo HTTP/1.1\r\n\r\n"), "200");
  const std::future<void> stopped = std::async(std::launch::async, [&] { server.reset(); });
  EXPECT_EQ(unfinished.read_all(), "");
  release();
  EXPECT_THAT(waiting.read_all(), testing::EndsWith("released"));
  stopped.wait();
}

TEST_F(HttpServing, ChecksALoginBeforeTheBodyArrives) {
  routes.identify = [](const app::HttpServer::Credentials& claim) {
    const bool known = claim.user == "a" && claim.password == "b" && claim.host == "127.0.0.1";
    return known ? app::HttpServer::Caller{"a", app::HttpServer::Permission::kRead}
                 : app::HttpServer::Caller{.refusal = Reply{.status = 401}};
  };
  restart();
  EXPECT_THAT(exchange(post_head(100)), testing::HasSubstr("WWW-Authenticate: Basic"));
  EXPECT_EQ(status_of(post_head(100, "authorization: basic YTpi\r\n")), "403");
  EXPECT_EQ(status_of("GET /echo HTTP/1.1\r\nAuthorization: Basic YTpi\r\n\r\n"), "200");
}

}  // namespace
