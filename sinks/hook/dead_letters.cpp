#include "sinks/hook/dead_letters.h"

#include <algorithm>

#include "base/json.h"
#include "base/log.h"

namespace sinks::hook {
namespace {

using base::Json;

constexpr int64_t kFormat = 1;
constexpr size_t kSecretRunBytes = 8;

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

}  // namespace

std::string dead_letter_topic(const SinkSpec& spec) {
  return fmt::format("_waltide.{}.{}.dead", spec.pipeline, spec.name);
}

std::string encode_dead_letter(const Casualty& casualty, std::span<const std::string> secrets, int64_t unix_ms) {
  const Delivery& delivery = casualty.delivery;
  const base::HttpReply& reply = casualty.last.reply;
  const Json response =
      reply.status == 0 ? Json() : Json::object({{"status", reply.status}, {"body", sanitized(reply.body, secrets)}});
  return Json::object({{"format", kFormat},
                       {"id", delivery.id},
                       {"topic", delivery.partition.topic},
                       {"partition", delivery.partition.partition},
                       {"offset", delivery.offset},
                       {"body", delivery.body},
                       {"attempts", casualty.attempts},
                       {"error", casualty.last.error.message},
                       {"response", response},
                       {"ts_ms", unix_ms}})
      .dump();
}

base::Result<DeadLetters> DeadLetters::open(const base::kafka::Cluster& cluster, const base::kafka::Admin& admin,
                                            const SinkSpec& spec, std::vector<std::string> secrets) {
  DeadLetters letters;
  letters.topic_ = dead_letter_topic(spec);
  letters.secrets_ = std::move(secrets);
  const base::kafka::NewTopic topic{
      letters.topic_,
      1,
      -1,
      {{"retention.ms", "-1"}, {"max.message.bytes", std::to_string(base::kafka::kMaxRecordBytes)}}};
  WT_TRY(admin.create_topics({&topic, 1}));
  WT_ASSIGN(letters.producer_, base::kafka::Producer::connect(cluster));
  return letters;
}

base::Result<> DeadLetters::write(const Casualty& casualty) {
  const std::string value = encode_dead_letter(casualty, secrets_, base::unix_ms());
  WT_ASSIGN(const auto topic, producer_->topic(topic_));
  WT_TRY(producer_->send_and_wait(topic, {.key = casualty.delivery.key, .value = value}, base::Seconds(5)));
  base::log_warn("moved event {} to topic {} after {} attempts: {}", casualty.delivery.id, topic_, casualty.attempts,
                 casualty.last.error.message);
  return {};
}

}  // namespace sinks::hook
