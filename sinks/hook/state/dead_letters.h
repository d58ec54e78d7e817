#pragma once

#include "base/text/json.h"
#include "sinks/hook/delivery.h"
#include "sinks/hook/state/journal.h"
#include "sinks/sink.h"

namespace sinks::hook {

/// One partition, kept until its letters are retried or dropped. docs/operate/hook-operations.md describes its records.
std::string dead_letter_topic(const SinkSpec& spec);
/// One partition of the letters that are to be tried again. The sink reads it along with its other topics.
std::string retry_topic(const SinkSpec& spec);
base::Result<> create_dead_letter_topics(const stream::Client& client, const SinkSpec& spec);

/// An endpoint's reply as UTF-8, which it need not be. It can quote any piece of a secret, such as a URL's path or the
/// token in a header, so every run of bytes that is also in one is blanked.
std::string sanitized_reply(std::string_view reply, std::span<const std::string> secrets);

/// The value of a record in either. Whatever the reply repeats of `secrets` is blanked out.
std::string encode_dead_letter(const AbandonedDelivery& abandoned, std::span<const std::string> secrets,
                               int64_t unix_ms);

base::Result<base::Json> parse_dead_letter(const stream::Message& record);
Event event_in(const base::Json& letter, std::string_view key);

/// Writes one sink's dead letters. For one thread.
class DeadLetters {
 public:
  DeadLetters(const stream::Client& client, const SinkSpec& spec, std::vector<std::string> secrets)
      : journal_(client, dead_letter_topic(spec)), secrets_(std::move(secrets)) {}

  /// Waits until the letters are durable. After an error it must not be used again.
  base::Result<> write(std::span<const AbandonedDelivery> abandoned_deliveries);

 private:
  Journal journal_;
  std::vector<std::string> secrets_;
};

}  // namespace sinks::hook
