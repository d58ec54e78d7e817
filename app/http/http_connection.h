#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "app/http/request_parser.h"
#include "app/http/router.h"
#include "base/net/socket.h"

namespace app {

/// Serves one request on one connection: reads the head, asks the router whether to go on, reads the body, calls the
/// handler, and writes the reply.
///
/// All I/O is on the event loop's thread, so a slow client costs no thread. The router may block, so each call of it
/// gets a thread of its own. All methods are for the loop's thread.
class HttpConnection {
 public:
  /// What the connections of one server share. It outlives them.
  struct Shared {
    base::Scheduler& loop;
    const Router& router;
    size_t large_body_bytes = 0;  ///< The sum over the requests that are being served.
  };

  /// `closed` is called once, and must destroy the connection.
  HttpConnection(Shared& shared, base::Socket socket, std::function<void()> closed);
  ~HttpConnection();

  void start();
  /// Closes as soon as it would have to wait for more of the request. One that has arrived still gets its reply.
  void stop();

 private:
  using Step = void (HttpConnection::*)();

  void read_head();
  void check_head();
  void begin_body();
  void refuse_body(HttpServer::Reply refusal);
  void read_body();
  /// Runs `work` on another thread. It gives the reply, or nothing if the body is to be read next.
  void run_off_loop(const std::function<std::optional<HttpServer::Reply>()>& work);
  void reply(const HttpServer::Reply& answer);
  void finish_reply();
  void discard_input();
  void close();

  [[nodiscard]] base::Instant read_deadline() const;
  /// Adds the next bytes that arrive to `input_`, and takes step `next`. Closes if none have come by `deadline`.
  void receive(base::Instant deadline, Step next);
  /// Writes all of `bytes`, and takes step `next`. Closes if the client stops reading.
  void send(std::string bytes, Step next);
  void send_from(size_t offset, Step next);

  Shared& shared_;
  base::Socket socket_;
  std::function<void()> closed_;
  const base::Instant request_deadline_;
  RequestParser parser_;
  Router::Sender sender_;
  std::string input_;
  std::string output_;
  size_t reserved_body_bytes_ = 0;
  base::Instant discard_until_;
  bool awaits_input_ = false;
  bool stopping_ = false;
  std::unique_ptr<base::Scheduler::Timer> timeout_;
  /// While it runs, no timer is set and no wait is pending, so the connection stays alive and its request unchanged.
  std::jthread worker_;
};

}  // namespace app
