#pragma once

#include <optional>

#include "base/files/temp_dir.h"
#include "base/net/address.h"
#include "base/tasks/process.h"
#include "tests/support/clients.h"

namespace interop {

/// A single node of Apache Kafka in KRaft mode, on free loopback ports. It is killed on destruction.
class ApacheKafka {
 public:
  /// Returns once it serves clients. `settings` go on top of those in server.properties, where {port} in a value
  /// stands for the port of brokers(), and {controller} for that of the CONTROLLER listener.
  explicit ApacheKafka(const stream::Settings& settings = {});
  /// Prints the log if the test has failed, or WALTIDE_LOG is set.
  ~ApacheKafka();

  /// Like kill -9.
  void kill() { process_.reset(); }
  /// Starts it again on the same folder and ports, and waits until it serves clients.
  void start();

  [[nodiscard]] const base::Address& address() const { return listen_; }
  [[nodiscard]] std::string brokers() const { return listen_.text(); }
  [[nodiscard]] support::BrokerList cluster() const { return {brokers()}; }
  [[nodiscard]] std::string log() const;

 private:
  [[nodiscard]] std::string properties() const { return folder_.path() / "server.properties"; }

  base::TempDir folder_;
  base::Address listen_;
  std::optional<base::Process> process_;
};

}  // namespace interop
