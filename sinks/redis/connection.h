#pragma once

#include <vector>

#include "sinks/redis/transport.h"

struct redisReader;  // NOLINT(readability-identifier-naming): hiredis names it.

namespace sinks::redis {

using Command = std::vector<std::string>;

struct Reply {
  bool is_nil = false;
  bool is_error = false;
  int64_t integer = 0;
  std::string text;
  std::vector<Reply> items;

  /// Nil if it has no such item.
  const Reply& operator[](size_t place) const;
};

/// Arguments of a command, in the form in which they are sent.
class Arguments {
 public:
  void add(std::string_view argument);
  void add(const Arguments& more);
  void clear();

  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  size_t count_ = 0;
};

/// A connection to one server that is no part of a cluster, logged in and on its database. Its errors show the server's
/// address, and nothing of the login. For one thread at a time.
class Connection {
 public:
  static constexpr base::Seconds kTimeout{30};

  static base::Result<Connection> open(const Url& url, const base::TlsFiles& tls, std::stop_token stop,
                                       base::Millis timeout = kTimeout);

  /// Sends a command, and does not wait for its reply.
  base::Result<> send(const Arguments& command);
  /// The replies to all commands that await one. If any is an error, it fails with the first.
  base::Result<std::vector<Reply>> receive();

  base::Result<Reply> call(const Command& command);
  base::Result<std::vector<Reply>> call_all(std::span<const Command> commands);

  [[nodiscard]] bool is_replica() const { return is_replica_; }
  /// Such as "Redis at cache:6379".
  [[nodiscard]] const std::string& title() const { return title_; }

 private:
  Connection(Transport transport, std::string title);

  base::Result<> log_in(const Url& url);
  base::Result<> greet();
  base::Result<Reply> read_reply();
  base::Failure lose(base::Error error);

  Transport transport_;
  std::string title_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  std::string outgoing_;
  size_t awaited_ = 0;
  bool is_replica_ = false;
  std::optional<base::Error> loss_;  ///< Why it can no longer be used.
};

/// What a server's error means for a sink. `title` is the server's.
base::Failure refusal(const std::string& title, std::string_view error);

/// The error for a stream whose name someone else has taken.
base::Failure foreign_stream(const std::string& title, std::string_view name);

}  // namespace sinks::redis
