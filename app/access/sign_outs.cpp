#include "app/access/sign_outs.h"

#include "base/logging/log.h"
#include "base/text/json.h"
#include "schemas/versioned.h"

namespace app {
namespace {

constexpr int64_t kSignOutFormat = 1;
constexpr base::Seconds kSignOutsTimeout{2};
constexpr base::Seconds kSignOutsPause{1};
constexpr base::Millis kSignOutsFirstPause{100};
/// Longer than a session lasts, so that nodes whose clocks differ still agree.
constexpr base::Millis kSignOutRetention = 2 * Session::kLifetime;

stream::NewTopic sign_outs_topic() {
  const std::string retention = std::to_string(kSignOutRetention.count());
  return {
      kSignOutsTopic, 1, -1, {{"cleanup.policy", "delete"}, {"retention.ms", retention}, {"segment.ms", retention}}};
}

}  // namespace

SignOuts::SignOuts(const stream::Client& client, const std::string& data_dir, std::function<bool()> is_ready)
    : client_(client.with_timeout(kSignOutsTimeout)),
      is_ready_(std::move(is_ready)),
      outbox_(client, sign_outs_topic(), data_dir + "/outbox/sign-outs"),
      task_("sign-outs", [this](const base::Task::Context& context) { return step(context); }) {}

void SignOuts::add(const Session& session) {
  const std::string record =
      base::Json::object({{"format", kSignOutFormat}, {"session", session.id}, {"expires_ms", session.expires_ms}})
          .dump();
  remember(record);
  outbox_.send({Outbox::new_key(), record});
  outbox_.flush();
}

bool SignOuts::contains(const Session& session) const {
  const std::scoped_lock lock(mutex_);
  return expiry_by_session_.contains(session.id);
}

void SignOuts::remember(std::string_view record) {
  const base::Result<base::Json> fields =
      schemas::parse_versioned(record, fmt::format("a record in topic {}", kSignOutsTopic), kSignOutFormat);
  if (!fields) return base::log_warn("{}", fields.error().text());
  const int64_t forgotten_below_ms = base::unix_ms() - kSignOutRetention.count();
  const std::scoped_lock lock(mutex_);
  std::erase_if(expiry_by_session_, [&](const auto& entry) { return entry.second < forgotten_below_ms; });
  expiry_by_session_[(*fields)["session"].text()] = (*fields)["expires_ms"].integer();
}

base::Result<> SignOuts::open_reader(const base::Task::Context& context) {
  // Before the topic, so that a record that moves from the one to the other is not missed.
  for (const Outbox::Record& record : outbox_.waiting()) remember(record.value);
  WT_ASSIGN(const bool exists, client_.has_topic(kSignOutsTopic));
  if (exists) {
    const stream::TopicPartition partition{kSignOutsTopic, 0};
    WT_ASSIGN(const int64_t first, client_.offset_at(partition, stream::kEarliest));
    WT_ASSIGN(const int64_t end, client_.offset_at(partition, stream::kLatest));
    WT_TRY(client_.scan({{partition, first}}, {{partition, end}}, [this](const stream::Message& message) {
      remember(message.value());
      return base::Result<>();
    }));
    WT_ASSIGN(reader_, client_.read({{partition, end}}, {.follows = true, .on_ready = context.wake}));
  }
  is_loaded_ = true;
  return {};
}

base::Result<> SignOuts::read_new_records() {
  while (reader_) {
    WT_ASSIGN(const stream::Message message, reader_->next({}));
    if (!message) break;
    remember(message.value());
  }
  return {};
}

std::optional<base::Wait> SignOuts::step(const base::Task::Context& context) {
  if (context.stop.stop_requested()) return std::nullopt;
  if (!is_loaded_ && !is_ready_()) return base::Wait{.until = base::now() + kSignOutsFirstPause};
  base::Result<> read = reader_ ? base::Result<>() : open_reader(context);
  if (read) read = read_new_records();
  if (!read) {
    base::log_debug("topic {}: {}", kSignOutsTopic, read.error().text());
    reader_.reset();
  }
  return base::Wait{.until = base::now() + kSignOutsPause};
}

}  // namespace app
