#pragma once

#include "tests/interop/apache_kafka.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace interop {

/// One running node with the id 1, of either kind. Neither creates topics on first use.
class AnyBroker {
 public:
  enum class Kind { kWaltide, kKafka };

  explicit AnyBroker(Kind kind) {
    if (kind == Kind::kKafka) {
      // The last two make it assign partitions within a heartbeat, and not at some time after it.
      kafka_.emplace(stream::Settings{{"auto.create.topics.enable", "false"},
                                      {"group.consumer.assignment.interval.ms", "0"},
                                      {"group.consumer.assignor.offload.enable", "false"}});
      return;
    }
    waltide_.emplace().launch({"serve"});
    if (!support::eventually([this] { return waltide_->get("/readyz").first == 200; })) {
      throw std::runtime_error("waltide did not start");
    }
  }

  [[nodiscard]] std::string brokers() const { return kafka_ ? kafka_->brokers() : waltide_->brokers(); }

 private:
  std::optional<ApacheKafka> kafka_;
  std::optional<support::Waltide> waltide_;
};

}  // namespace interop
