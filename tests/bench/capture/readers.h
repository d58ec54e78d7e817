#pragma once

#include "base/text/json.h"
#include "tests/bench/support/brokers.h"
#include "tests/support/clients.h"
#include "tests/support/database.h"

namespace bench {

/// Something that turns a database's WAL into events in a log, each table's in topic PREFIX.public.TABLE.
class Capturer {
 public:
  virtual ~Capturer() = default;

  /// Makes its slot in a new database, and stops.
  virtual void prepare(support::Database& source) = 0;
  virtual void start() = 0;
  virtual void stop() = 0;

  [[nodiscard]] virtual support::BrokerList cluster() const = 0;
  [[nodiscard]] virtual std::string prefix() const = 0;
  /// The broker's too, once it has started.
  [[nodiscard]] virtual std::vector<pid_t> processes() const = 0;
  /// Whether they ran before start(), so that only what they have used since then counts.
  [[nodiscard]] virtual bool is_resident() const = 0;
};

/// `waltide run`, with its defaults but for `before`.
std::unique_ptr<Capturer> make_waltide(const std::string& before);

/// Apache Kafka and a Kafka Connect worker with Debezium, which stay up, and so warm, from one round to the next.
class DebeziumStack {
 public:
  DebeziumStack();
  ~DebeziumStack();

  /// It must not outlive the stack.
  std::unique_ptr<Capturer> make_connector(bool tuned);

  /// Calls Connect's REST interface, and gives the answer. Throws if it refuses.
  base::Json call(const std::string& method, const std::string& path, const base::Json& body = {}) const;
  [[nodiscard]] const Brokers& kafka() const { return *kafka_; }
  [[nodiscard]] pid_t worker() const { return worker_->pid(); }

 private:
  std::unique_ptr<Brokers> kafka_;
  base::TempDir folder_;
  base::Address rest_;
  std::optional<base::Process> worker_;
};

}  // namespace bench
