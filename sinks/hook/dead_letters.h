#pragma once

#include "base/kafka/admin.h"
#include "base/kafka/producer.h"
#include "sinks/hook/outbox.h"
#include "sinks/sink.h"

namespace sinks::hook {

/// One partition, kept for ever. docs/hooks.md describes its records.
std::string dead_letter_topic(const SinkSpec& spec);

/// The value of a record in that topic. Whatever the reply repeats of `secrets` is blanked out.
std::string encode_dead_letter(const Casualty& casualty, std::span<const std::string> secrets, int64_t unix_ms);

/// Writes one sink's dead letters. For one thread.
class DeadLetters {
 public:
  /// Creates the topic if it is missing.
  static base::Result<DeadLetters> open(const base::kafka::Cluster& cluster, const base::kafka::Admin& admin,
                                        const SinkSpec& spec, std::vector<std::string> secrets);

  /// Waits until the letter is durable. After an error it must not be used again.
  base::Result<> write(const Casualty& casualty);

 private:
  DeadLetters() = default;

  std::string topic_;
  std::vector<std::string> secrets_;
  std::unique_ptr<base::kafka::Producer> producer_;
};

}  // namespace sinks::hook
