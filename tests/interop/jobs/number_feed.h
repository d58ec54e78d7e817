#pragma once

#include <thread>

#include "base/tasks/worker.h"
#include "tests/support/clients.h"
#include "tests/support/expect.h"

namespace interop {

/// Writes 1, 2, 3... across the three partitions of "numbers", each as its own key and value, until the thread is
/// stopped.
inline std::jthread feed_numbers(const support::BrokerList& brokers) {
  return std::jthread([brokers](const std::stop_token& stop) {
    const auto producer = support::must(support::rdkafka_client(brokers).with_timeout(base::Seconds(60)).produce());
    for (int number = 1; base::sleep_for(stop, base::Millis(10)); ++number) {
      const std::string text = std::to_string(number);
      const auto sent = producer->send_and_wait(
          producer->topic("numbers"), {.partition = number % 3, .key = text, .value = text}, base::Seconds(120));
      ASSERT_EQ(support::error_of(sent), "no error");
    }
  });
}

}  // namespace interop
