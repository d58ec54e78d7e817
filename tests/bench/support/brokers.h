#pragma once

#include <memory>

#include "base/tasks/process.h"
#include "tests/support/clients.h"

namespace bench {

/// A cluster of Waltide's or Apache Kafka's nodes on loopback, each a broker and a controller, with their defaults.
class Brokers {
 public:
  enum class Kind {
    kWaltide,
    kEarlierWaltide,  ///< The program that earlier_waltide() names.
    kKafka,
    kKafkaWithFsync,  ///< For every topic, also its own.
  };

  /// Returns once every node serves.
  static std::unique_ptr<Brokers> start(Kind kind, int nodes);
  virtual ~Brokers() = default;

  /// Returns once that node, counted from zero, answers for the cluster's topics.
  void start_node(int index);
  virtual void kill_node(int index) = 0;

  [[nodiscard]] support::BrokerList cluster() const;
  [[nodiscard]] virtual std::vector<pid_t> processes() const = 0;

 protected:
  virtual void launch(int index) = 0;
  [[nodiscard]] virtual std::vector<std::string> addresses() const = 0;

 private:
  void await_node(int index) const;
};

/// Another build to compare with, from WALTIDE_BENCH_EARLIER. Null if there is none.
const char* earlier_waltide();

/// Creates a topic, and waits until each partition has a leader.
void create_topic(const Brokers& brokers, const stream::NewTopic& topic);

/// Runs a class of Kafka's with the options of Kafka's own start scripts. `heap` is as in -Xmx1G.
base::Command java_server(const std::vector<std::string>& heap, const std::string& main_class,
                          const std::string& properties, const std::filesystem::path& log);

/// The folder of a peer that scripts/peers has installed.
std::filesystem::path peer_folder(const std::string& name);

void write_properties(const std::filesystem::path& file, const stream::Settings& settings);

}  // namespace bench
