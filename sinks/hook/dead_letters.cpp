#include "sinks/hook/dead_letters.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/log.h"
#include "base/utf8.h"
#include "schemas/versioned.h"

namespace sinks::hook {
namespace {

using base::Json;

constexpr int64_t kDeadLetterFormat = 1;
constexpr size_t kSecretRunBytes = 8;
constexpr std::chrono::days kRetryRetention{30};

/// A reply can quote any piece of a secret, such as a URL's path or the token in a header, so every run of bytes that
/// is also in one is blanked. The rest is made ASCII, since a reply need not be UTF-8.
std::string sanitized(std::string_view reply, std::span<const std::string> secrets) {
  std::string clean(reply);
  for (char& byte : clean) {
    if ((byte & 0x80) != 0) byte = '?';
  }
  for (const std::string& secret : secrets) {
    const size_t run = std::min(secret.size(), kSecretRunBytes);
    for (size_t at = 0; at + run <= reply.size(); ++at) {
      if (secret.contains(reply.substr(at, run))) clean.replace(at, run, run, '*');
    }
  }
  return clean;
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

base::Result<> create_dead_letter_topics(const base::kafka::Admin& admin, const SinkSpec& spec) {
  WT_TRY(Journal::create(admin, dead_letter_topic(spec), base::Millis(-1)));
  return Journal::create(admin, retry_topic(spec), kRetryRetention);
}

std::string encode_dead_letter(const Casualty& casualty, std::span<const std::string> secrets, int64_t unix_ms) {
  const Event& event = casualty.delivery.event;
  const base::HttpReply& reply = casualty.last.reply;
  const Json response =
      reply.status == 0 ? Json() : Json::object({{"status", reply.status}, {"body", sanitized(reply.body, secrets)}});
  Json letter = Json::object({{"format", kDeadLetterFormat},
                              {"id", casualty.delivery.id},
                              {"topic", event.partition.topic},
                              {"partition", event.partition.partition},
                              {"offset", event.offset},
                              {"schema_version", event.schema_version},
                              {"attempts", event.earlier_attempts + casualty.attempts},
                              {"error", casualty.last.error.message},
                              {"response", response},
                              {"ts_ms", unix_ms}});
  set_value(letter, event);
  if (!event.supplement.empty()) letter.set("supplement", event.supplement);
  return letter.dump();
}

base::Result<Json> parse_dead_letter(const base::kafka::Message& record) {
  return schemas::parse_versioned(record.value(), fmt::format("record {} of topic {}", record.offset(), record.topic()),
                                  kDeadLetterFormat);
}

Event event_in(const Json& letter, std::string_view key) {
  Event event{.partition = {letter["topic"].text(), static_cast<int32_t>(letter["partition"].integer())},
              .offset = letter["offset"].integer(),
              .key = std::string(key),
              .value = letter.has("event") ? letter["event"].dump() : letter["value"].text(),
              .schema_version = static_cast<int32_t>(letter["schema_version"].integer()),
              .earlier_attempts = letter["attempts"].integer(),
              .supplement = letter["supplement"].text()};
  std::ignore = base::append_from_base64(event.value, letter["value_base64"].text());
  const Json& envelope = letter["event"].has("payload") ? letter["event"]["payload"] : letter["event"];
  if (const std::string& op = envelope["op"].text(); !op.empty()) event.op = static_cast<schemas::Op>(op[0]);
  return event;
}

base::Result<> DeadLetters::write(std::span<const Casualty> casualties) {
  for (const Casualty& casualty : casualties) {
    WT_TRY(journal_.append(casualty.delivery.event.key, encode_dead_letter(casualty, secrets_, base::unix_ms())));
  }
  WT_TRY(journal_.flush());
  for (const Casualty& casualty : casualties) {
    base::log_warn("moved event {} to topic {} after {} attempts: {}", casualty.delivery.id, journal_.topic(),
                   casualty.attempts, casualty.last.error.message);
  }
  return {};
}

}  // namespace sinks::hook
