#include "sinks/hook/state/dead_letters.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "base/text/utf8.h"
#include "schemas/versioned.h"

namespace sinks::hook {
namespace {

using base::Json;

constexpr int64_t kDeadLetterFormat = 1;
/// A release that knows only the first would retry one event in the place of its transaction.
constexpr int64_t kTransactionLetterFormat = 2;
constexpr size_t kSecretRunBytes = 8;
constexpr std::chrono::days kRetryRetention{30};

/// `bytes` with a replacement character for each byte that is no part of a UTF-8 character.
std::string as_utf8(std::string_view bytes) {
  constexpr size_t kLongestCharacter = 4;
  std::string text;
  while (!bytes.empty()) {
    size_t length = 1;
    while (length <= kLongestCharacter && !base::is_utf8(bytes.substr(0, length))) ++length;
    const bool is_character = length <= kLongestCharacter;
    text += is_character ? bytes.substr(0, length) : "\uFFFD";
    bytes.remove_prefix(is_character ? length : 1);
  }
  return text;
}

void set_value(Json& letter, const Event& event) {
  if (event.schema_version > 0) {
    if (base::Result<Json> json = Json::parse(event.value)) return letter.set("event", *std::move(json));
  }
  if (base::is_utf8(event.value)) return letter.set("value", event.value);
  std::string encoded;
  base::append_base64(encoded, event.value);
  letter.set("value_base64", std::move(encoded));
}

}  // namespace

std::string dead_letter_topic(const SinkSpec& spec) { return fmt::format("_waltide.{}.dead", spec.full_name()); }

std::string retry_topic(const SinkSpec& spec) { return fmt::format("_waltide.{}.retry", spec.full_name()); }

base::Result<> create_dead_letter_topics(const stream::Client& client, const SinkSpec& spec) {
  WT_TRY(Journal::create(client, dead_letter_topic(spec), base::Millis(-1)));
  return Journal::create(client, retry_topic(spec), kRetryRetention);
}

std::string sanitized_reply(std::string_view reply, std::span<const std::string> secrets) {
  std::string clean(reply);
  for (const std::string& secret : secrets) {
    const size_t run = std::min(secret.size(), kSecretRunBytes);
    for (size_t at = 0; at + run <= reply.size(); ++at) {
      if (secret.contains(reply.substr(at, run))) clean.replace(at, run, run, '*');
    }
  }
  return as_utf8(clean);
}

std::string encode_dead_letter(const AbandonedDelivery& abandoned, std::span<const std::string> secrets,
                               int64_t unix_ms) {
  const Event& event = abandoned.delivery.event;
  const base::HttpReply& reply = abandoned.last.reply;
  const Json response = reply.status == 0
                            ? Json()
                            : Json::object({{"status", reply.status}, {"body", sanitized_reply(reply.body, secrets)}});
  Json letter = Json::object({{"format", kDeadLetterFormat},
                              {"id", abandoned.delivery.id},
                              {"topic", event.partition.topic},
                              {"partition", event.partition.partition},
                              {"offset", event.offset},
                              {"schema_version", event.schema_version},
                              {"attempts", event.earlier_attempts + abandoned.attempts},
                              {"error", abandoned.last.error.message},
                              {"response", response},
                              {"ts_ms", unix_ms}});
  const std::vector<std::string>& reached = abandoned.last.reached.empty() ? event.reached : abandoned.last.reached;
  if (!reached.empty()) letter.set("reached", Json::array_of(reached));
  set_value(letter, event);
  if (!event.supplement.empty()) letter.set("supplement", event.supplement);
  if (!event.transaction.empty()) {
    letter.set("format", kTransactionLetterFormat);
    letter.set("transaction", Json::unparsed(event.transaction));
  }
  return letter.dump();
}

base::Result<Json> parse_dead_letter(const stream::Message& record) {
  return schemas::parse_versioned(record.value(), fmt::format("record {} of topic {}", record.offset(), record.topic()),
                                  kTransactionLetterFormat);
}

Event event_in(const Json& letter, std::string_view key) {
  Event event{.partition = {letter["topic"].text(), static_cast<int32_t>(letter["partition"].integer())},
              .offset = letter["offset"].integer(),
              .key = std::string(key),
              .value = letter.has("event") ? letter["event"].dump() : letter["value"].text(),
              .schema_version = static_cast<int32_t>(letter["schema_version"].integer()),
              .earlier_attempts = letter["attempts"].integer(),
              .supplement = letter["supplement"].text(),
              .transaction = letter.has("transaction") ? letter["transaction"].dump() : ""};
  for (const Json& recipient : letter["reached"].items()) event.reached.push_back(recipient.text());
  std::ignore = base::append_from_base64(event.value, letter["value_base64"].text());
  const Json& envelope = letter["event"].has("payload") ? letter["event"]["payload"] : letter["event"];
  if (const std::string& op = envelope["op"].text(); !op.empty()) event.op = static_cast<schemas::Op>(op[0]);
  return event;
}

base::Result<> DeadLetters::write(std::span<const AbandonedDelivery> abandoned_deliveries) {
  for (const AbandonedDelivery& abandoned : abandoned_deliveries) {
    WT_TRY(journal_.append(abandoned.delivery.event.key, encode_dead_letter(abandoned, secrets_, base::unix_ms())));
  }
  WT_TRY(journal_.flush());
  for (const AbandonedDelivery& abandoned : abandoned_deliveries) {
    base::log_warn("moved event {} to topic {} after {} attempts: {}", abandoned.delivery.id, journal_.topic(),
                   abandoned.attempts, abandoned.last.error.message);
  }
  return {};
}

}  // namespace sinks::hook
