#pragma once

#include "base/postgres/connection.h"
#include "connectors/postgres/slot/options.h"
#include "schemas/position.h"

namespace connectors::postgres {

/// A replication connection that streams a slot.
class WalStream {
 public:
  struct Frame {
    enum class Kind { kNone, kMessage, kKeepalive };

    Kind kind = Kind::kNone;
    std::string_view message;  ///< Of pgoutput. Valid until the next read.
    /// Of a keepalive: every transaction that committed before it has been sent. Of a message: its own.
    schemas::Lsn sent_lsn;
    bool wants_reply = false;
  };

  static base::Result<WalStream> connect(const std::string& url, const Options& options, std::stop_token stop);

  /// It works only before start().
  base::Result<std::string> history_of(uint32_t timeline);

  /// Streams the transactions that commit at or after `from`. With `binary`, values come in their binary forms.
  base::Result<> start(const Options& options, schemas::Lsn from, bool binary = false);
  [[nodiscard]] bool is_binary() const { return binary_; }

  /// The next frame that has arrived, or none if the socket is empty.
  base::Result<Frame> read();

  /// Waits until the server has sent more, `also` is readable, or `timeout` has passed.
  base::Result<> wait(base::Millis timeout, int also) { return connection_.wait_readable(timeout, also); }

  /// Lets the server forget everything before `durable`.
  base::Result<> confirm(schemas::Lsn received, schemas::Lsn durable) { return send_status(received, durable, false); }

  /// Has the server send a keepalive, and confirms nothing.
  base::Result<> ask_position() { return send_status({}, {}, true); }

  [[nodiscard]] int backend_pid() const { return connection_.backend_pid(); }

 private:
  base::Result<> send_status(schemas::Lsn received, schemas::Lsn durable, bool wants_reply);
  base::Failure broken(base::Error error) const;

  explicit WalStream(base::pg::Connection connection) : connection_(std::move(connection)) {}

  base::pg::Connection connection_;
  std::string slot_;
  bool binary_ = false;
};

/// Whether a stream broke because the server could not print a row, which it cannot beyond 1 GB.
bool is_oversized_row(const base::Error& error);

}  // namespace connectors::postgres
