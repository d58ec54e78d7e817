#include "stream/registry/registry_store.h"

#include "base/logging/log.h"
#include "base/text/encoding.h"
#include "schemas/registry/writes.h"
#include "stream/client/errors.h"

namespace stream {
namespace {

namespace registry = schemas::registry;
using base::Result;

/// Long enough for a new leader to be elected, since many of the registry's clients never try again.
constexpr base::Seconds kRegistryTimeout{15};
constexpr base::Seconds kKnownIdInterval{1};
constexpr base::Millis kKnownIdTimeout{500};

Result<> create_registry_topic(const Client& client) {
  // No two records have the same key, so compaction removes none. But it keeps retention and DeleteRecords away.
  const NewTopic topic[] = {{kRegistryTopic,
                             1,
                             -1,
                             {{"cleanup.policy", "compact"},
                              {"segment.bytes", "16777216"},
                              {"max.message.bytes", std::to_string(kMaxRecordBytes)}}}};
  WT_TRY(client.create_topics(topic));
  return {};
}

base::Failure lost_records(int64_t offset) {
  return base::fail("topic {} has lost its record at offset {}, so the schemas' ids are not known", kRegistryTopic,
                    offset)
      .fix("restore the topic from a backup, or delete it and import the schemas under their former ids");
}

base::Failure registry_silent() { return no_answer(fmt::format("read topic {}", kRegistryTopic)); }

/// Sanitizers do not follow a timed lock by the steady clock.
std::unique_lock<std::timed_mutex> lock_in_time(std::timed_mutex& mutex) {
  return {mutex, std::chrono::system_clock::now() + kRegistryTimeout};
}

}  // namespace

Result<RegistryStore::Answer> RegistryStore::read(const registry::Call& call, const registry::IsVisible& is_visible) {
  if (call.operation == registry::Operation::kGetSchema && call.id) {
    WT_TRY(catch_up_for(*call.id));
    const std::shared_lock lock(state_mutex_);
    // A refusal may be out of date.
    if (Answer known = registry::answer(state_, call, is_visible)) return known;
  }
  WT_TRY(catch_up(false));
  const std::shared_lock lock(state_mutex_);
  return registry::answer(state_, call, is_visible);
}

Result<std::optional<std::string>> RegistryStore::schema_text(int32_t id) {
  WT_TRY(catch_up_for(id));
  const std::shared_lock lock(state_mutex_);
  const registry::StoredSchema* schema = state_.schema(id);
  return schema == nullptr ? std::nullopt : std::optional(schema->text);
}

Result<bool> RegistryStore::has_had_subject(const std::string& name) {
  WT_TRY(catch_up(false));
  const std::shared_lock lock(state_mutex_);
  const registry::Subject& subject = state_.subject(name);
  // A permanent deletion leaves only the count of changes. A subject with settings alone may never have had a version.
  return !subject.versions.empty() || (subject.changes > 0 && subject.settings == registry::Settings());
}

Result<RegistryStore::Answer> RegistryStore::write(const registry::Call& call,
                                                   const std::function<void()>& before_change) {
  const base::Instant deadline = base::now() + 2 * kRegistryTimeout;
  WT_TRY(catch_up(true));
  std::unique_lock<std::timed_mutex> turn;
  do {
    const registry::Refusable<registry::Decision> decision = [&] {
      const std::shared_lock lock(state_mutex_);
      return registry::decide(state_, call);
    }();
    if (!decision) return Answer(std::unexpected(decision.error()));
    const std::optional<base::Json>& answer = decision->answer;
    if (!decision->change) return Answer(answer.value_or(base::Json()));
    if (!turn) {
      // Those who had their turn meanwhile may have changed the subject, so it decides again.
      turn = lock_in_time(write_mutex_);
      if (!turn) break;
      continue;
    }
    if (before_change) before_change();
    WT_ASSIGN(const bool is_applied, propose(*decision->change));
    if (is_applied && answer) return Answer(*answer);
  } while (base::now() < deadline);
  return base::transient("the schema registry is busy with other changes").fix("try again");
}

Result<bool> RegistryStore::propose(const registry::Change& change) {
  constexpr size_t kKeyBytes = 16;
  const std::string key = base::random_hex(kKeyBytes);
  const std::string value = change.encode();
  {
    const std::scoped_lock lock(state_mutex_);
    proposed_key_ = key;
    is_proposal_applied_ = false;
  }
  const schemas::Record record[] = {{.key = key, .value = value}};
  WT_ASSIGN(const int64_t offset, client_.with_timeout(kRegistryTimeout).append(kRegistryTopic, record));
  WT_TRY(catch_up(true));
  const auto turn = lock_in_time(topic_mutex_);
  if (!turn || end_ <= offset) return registry_silent();
  const std::shared_lock lock(state_mutex_);
  return is_proposal_applied_;
}

Result<> RegistryStore::catch_up(bool creates_topic) {
  const base::Instant asked_at = base::now();
  const auto turn = lock_in_time(topic_mutex_);
  if (!turn) return registry_silent();
  // Calls that have waited together share one read.
  if (complete_at_ > asked_at && (has_topic_ || !creates_topic)) return {};
  const auto left = std::chrono::duration_cast<base::Millis>(asked_at + kRegistryTimeout - base::now());
  return read_topic(client_.with_timeout(std::max(left, kKnownIdTimeout)), creates_topic);
}

Result<> RegistryStore::catch_up_for(int32_t id) {
  const auto is_known = [&] {
    const std::shared_lock lock(state_mutex_);
    return state_.schema(id) != nullptr;
  };
  if (is_known()) {
    const std::unique_lock turn(topic_mutex_, std::try_to_lock);
    if (turn && base::now() - tried_at_ >= kKnownIdInterval)
      std::ignore = read_topic(client_.with_timeout(kKnownIdTimeout), false);
  }
  return is_known() ? Result<>() : catch_up(false);
}

Result<> RegistryStore::read_topic(const Client& client, bool creates_topic) {
  const base::Instant started_at = tried_at_ = base::now();
  has_topic_ = false;
  WT_ASSIGN(const bool exists, client.has_topic(kRegistryTopic));
  if (!exists && !creates_topic && creation_ == Creation::kOnWrite) {
    forget_all();
    complete_at_ = started_at;
    return {};
  }
  if (!exists) WT_TRY(create_registry_topic(client));
  const TopicPartition partition{kRegistryTopic, 0};
  if (end_ > 0) {
    // In a topic that was deleted and made again, the records that are newer than those here start early.
    WT_ASSIGN(const int64_t first_newer, client.offset_at(partition, newest_ms_ + 1));
    if (first_newer < end_) forget_all();
  }
  WT_ASSIGN(const int64_t end, client.offset_at(partition, kLatest));
  if (end > end_) {
    WT_ASSIGN(const int64_t start, client.offset_at(partition, kEarliest));
    if (start > end_) return lost_records(end_);
    WT_TRY(
        client.scan({{partition, end_}}, {{partition, end}}, [&](const Message& message) { return replay(message); }));
    if (end_ < end) return lost_records(end_);
  }
  has_topic_ = true;
  complete_at_ = started_at;
  return {};
}

Result<> RegistryStore::replay(const Message& message) {
  // Ids are counted in replay, so after a missing record they would name other schemas.
  if (message.offset() != end_) return lost_records(end_);
  WT_ASSIGN(const std::optional<registry::Change> change, registry::Change::decode(message.value()));
  if (change) {
    const std::scoped_lock lock(state_mutex_);
    if (state_.apply(*change) && message.key() == proposed_key_) is_proposal_applied_ = true;
  } else {
    base::log_warn("the record at offset {} of topic {} was not written by Waltide, and is ignored", end_,
                   kRegistryTopic);
  }
  ++end_;
  newest_ms_ = std::max(newest_ms_, message.timestamp_ms());
  return {};
}

void RegistryStore::forget_all() {
  if (end_ == 0) return;
  base::log_warn("topic {} has been deleted or cut short, so the schema registry is read again", kRegistryTopic);
  end_ = newest_ms_ = 0;
  const std::scoped_lock lock(state_mutex_);
  state_ = {};
}

}  // namespace stream
