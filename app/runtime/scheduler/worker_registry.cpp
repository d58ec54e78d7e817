#include "app/runtime/scheduler/worker_registry.h"

#include <algorithm>

#include "app/runtime/scheduler/pipeline_store.h"
#include "base/logging/log.h"
#include "base/tasks/pacing.h"
#include "base/tasks/worker.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "schemas/versioned.h"
#include "stream/client/broker_trouble.h"
#include "stream/client/client.h"

namespace app {
namespace {

using base::Json;
using base::Millis;
using base::Result;
using stream::Producer;
using Stream = stream::Reader;
using Topic = WorkerRegistry::View::Topic;

constexpr int64_t kFormat = 1;
constexpr Millis kInterval{1000};
/// While another node is late with its report, this one reports, and so judges it, more often.
constexpr Millis kLateAfter{1200};
constexpr Millis kWatchfulInterval{150};
constexpr Millis kPollStep{100};
/// After this long without an answer it starts over.
constexpr Millis kRegistryTimeout{2500};
constexpr Millis kFreshFor{6000};
constexpr std::string_view kReportKey = "report/";
constexpr std::string_view kTablesKey = "tables/";
constexpr std::string_view kAssignmentKey = "plan";

Json encode_assignment(const WorkerRegistry::Assignment& assignment) {
  Json components = Json::object();
  for (const auto& [id, counts] : assignment.placement) {
    Json nodes = Json::array();
    for (const auto& [node, count] : counts) {
      for (int32_t instance = 0; instance < count; ++instance) nodes.push(node);
    }
    components.set(id, std::move(nodes));
  }
  return Json::object({{"revision", assignment.revision}, {"parts", components}});
}

WorkerRegistry::Assignment decode_assignment(const Json& json) {
  WorkerRegistry::Assignment assignment{.revision = json["revision"].integer()};
  const Json& components = json["parts"];
  for (size_t at = 0; at < components.keys().size(); ++at) {
    std::map<int32_t, int32_t>& counts = assignment.placement[components.keys()[at]];
    for (const Json& node : components.items()[at].items()) ++counts[static_cast<int32_t>(node.integer())];
  }
  return assignment;
}

Result<int64_t> write(Producer& producer, std::string_view key, const Json& body, Millis timeout = kRegistryTimeout) {
  const Producer::Topic topic = producer.topic(kWorkersTopic);
  const std::string value = Json::object({{"format", kFormat}, {"note", body}}).dump();
  return producer.send_and_wait(topic, {.key = key, .value = value}, timeout);
}

Result<bool> has_applied_pipelines(const stream::Client& client) {
  WT_ASSIGN(const bool has_control_topic, client.with_timeout(kInterval).has_topic(stream::kControlTopic));
  if (!has_control_topic) return false;
  WT_ASSIGN(const auto control, stream::ControlLog::open(client));
  return !applied_before(read_pipeline_store(control), INT64_MAX).empty();
}

}  // namespace

Result<> create_workers_topic(const stream::Client& client) {
  const stream::NewTopic topic[] = {
      {kWorkersTopic,
       1,
       -1,
       {{"cleanup.policy", "compact"}, {"segment.bytes", "8388608"}, {"max.message.bytes", "8000000"}}}};
  WT_TRY(client.create_topics(topic));
  return {};
}

bool WorkerRegistry::ReceivedReport::is_fresh() const { return !body->has_left && base::now() - at < kFreshFor; }

WorkerRegistry::WorkerRegistry(Options options)
    : options_(std::move(options)),
      incarnation_(base::random_hex(8)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

WorkerRegistry::View WorkerRegistry::view() const {
  const std::scoped_lock lock(mutex_);
  return view_;
}

void WorkerRegistry::wake() {
  const std::scoped_lock lock(mutex_);
  wake_requested_ = true;
  changed_.notify_all();
}

void WorkerRegistry::refresh_topic() {
  std::unique_lock lock(mutex_);
  if (view_.topic == Topic::kFollowed || (view_.topic == Topic::kAbsent && options_.is_alone)) return;
  wake_requested_ = true;
  changed_.notify_all();
  const uint64_t before = lookups_begun_;
  changed_.wait_for(lock, kRegistryTimeout, [&] { return view_.topic == Topic::kFollowed || lookups_ended_ > before; });
}

void WorkerRegistry::set_topic(Topic topic) {
  const std::scoped_lock lock(mutex_);
  view_.topic = topic;
  if (topic == Topic::kAbsent) lookups_ended_ = lookups_begun_;
  changed_.notify_all();
}

void WorkerRegistry::run(const std::stop_token& stop) {
  do {
    if (const Result<> done = attempt(stop); !done) base::log_debug("topic {}: {}", kWorkersTopic, done.error().text());
  } while (base::sleep_for(stop, kPollStep));
}

Result<bool> WorkerRegistry::await_topic(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    {
      const std::scoped_lock lock(mutex_);
      wake_requested_ = false;
      ++lookups_begun_;
    }
    // A short timeout keeps a node that has no cluster yet quick to stop.
    WT_ASSIGN(const bool exists, options_.client.with_timeout(kInterval).has_topic(kWorkersTopic));
    if (exists) return true;
    // Someone may have deleted it.
    next_ = 0;
    caught_up_ = false;
    if (view().topic != Topic::kAbsent) {
      WT_ASSIGN(const bool is_needed, has_applied_pipelines(options_.client.with_timeout(kRegistryTimeout)));
      if (is_needed) {
        base::log_warn("topic {} is missing, and is made anew", kWorkersTopic);
        WT_TRY(create_workers_topic(options_.client));
        continue;
      }
    }
    set_topic(Topic::kAbsent);
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, options_.is_alone ? Millis(std::chrono::hours(1)) : kInterval,
                      [&] { return wake_requested_; });
  }
  return false;
}

Result<> WorkerRegistry::attempt(const std::stop_token& stop) {
  const stream::Client client = options_.client.with_timeout(kRegistryTimeout);
  WT_ASSIGN(const bool exists, await_topic(stop));
  if (!exists) return {};
  if (!caught_up_) set_topic(Topic::kUnknown);
  std::unique_ptr<Producer> producer;
  if (options_.report) {
    WT_ASSIGN(producer, client.produce());
  }
  WT_ASSIGN(const int64_t end, client.offset_at({kWorkersTopic, 0}, stream::kLatest));
  if (end < next_) next_ = 0;
  WT_ASSIGN(const auto stream,
            client.read({{{kWorkersTopic, 0}, next_ == 0 ? stream::kEarliest : next_}}, {.follows = true}));
  WT_TRY(read(*stream, end, {}));
  caught_up_ = true;
  sent_tables_.clear();
  set_topic(Topic::kFollowed);

  for (base::Instant due; !stop.stop_requested();) {
    const bool poked = [&] {
      const std::scoped_lock lock(mutex_);
      return std::exchange(wake_requested_, false);
    }();
    if (producer && (poked || base::now() >= due)) {
      const base::Instant began = base::now();
      WT_TRY(report(*producer, *stream));
      const bool is_any_late = std::ranges::any_of(view().reports, [&](const auto& entry) {
        return entry.second.is_fresh() && base::now() - entry.second.at > kLateAfter;
      });
      due = began + (is_any_late ? kWatchfulInterval : kInterval);
    }
    WT_TRY(read(*stream, 0, kPollStep));
  }
  if (!producer) return {};
  const Json farewell = NodeReport{.incarnation = incarnation_, .has_left = true}.to_json();
  WT_TRY(write(*producer, fmt::format("{}{}", kReportKey, options_.node), farewell, kInterval));
  return {};
}

Result<> WorkerRegistry::read(Stream& stream, int64_t end, Millis timeout) {
  // Only the last record under each key is worth parsing.
  std::map<std::string, stream::Message> newest;
  int64_t next = next_;
  for (;; timeout = {}) {
    WT_ASSIGN(stream::Message record, stream.next(next < end ? kRegistryTimeout : timeout));
    if (!record && next < end) return base::Failure(stream::why_brokers_are_slow());
    if (!record) break;
    next = record.offset() + 1;
    const std::string key(record.key());
    newest[key] = std::move(record);
  }
  next_ = next;
  for (const auto& [key, record] : newest) {
    // Nodes' clocks differ, so a record's timestamp is used only if it was written before this node began to read.
    const Millis age(caught_up_ ? 0
                                : std::clamp<int64_t>(base::unix_ms() - record.timestamp_ms(), 0, kFreshFor.count()));
    take(key, record.value(), base::now() - age);
  }
  return {};
}

void WorkerRegistry::take(std::string_view key, std::string_view value, base::Instant written_at) {
  const Result<Json> record =
      schemas::parse_versioned(value, fmt::format("a record in topic {}", kWorkersTopic), kFormat);
  if (!record) return base::log_warn("{}", record.error().text());
  const Json& body = (*record)["note"];
  const std::optional<int32_t> node = base::parse_number<int32_t>(key.substr(key.find('/') + 1));
  const std::scoped_lock lock(mutex_);
  if (key == kAssignmentKey) view_.assignment = decode_assignment(body);
  if (node && key.starts_with(kTablesKey))
    view_.reports[*node].tables = std::make_shared<TablesById>(NodeReport::tables_from_json(body));
  if (!node || !key.starts_with(kReportKey)) return;
  const auto received = std::make_shared<const NodeReport>(NodeReport::from_json(body));
  view_.reports[*node].body = received;
  view_.reports[*node].at = written_at;
  if (!caught_up_) return failure_detector_.add_known_node(*node);
  wake_requested_ = wake_requested_ || received->has_left;
  received->has_left ? failure_detector_.left(*node) : failure_detector_.heard(*node, written_at);
  if (*node == options_.node && has_reported_ && received->incarnation != incarnation_) {
    base::log_error("another worker also goes by node id {}. Fix: give each node its own --node-id", *node);
  }
}

Result<> WorkerRegistry::report_tables(Producer& producer, const NodeReport& own) {
  size_t count = 0;
  for (const auto& [id, task] : own.tasks) count = std::max(count, task.status.tables.size());
  if (!sent_tables_.empty() && base::now() - listed_at_ < base::paced(kInterval, count) - kInterval) return {};
  listed_at_ = base::now();
  std::string tables = own.tables_to_json().dump();
  if (tables == sent_tables_) return {};
  WT_TRY(write(producer, fmt::format("{}{}", kTablesKey, options_.node), Json::unparsed(tables)));
  sent_tables_ = std::move(tables);
  return {};
}

Result<> WorkerRegistry::report(Producer& producer, Stream& stream) {
  NodeReport own = options_.report();
  WT_TRY(report_tables(producer, own));
  own.incarnation = incarnation_;
  const Nodes fenced = options_.fenced();
  WT_ASSIGN(const int64_t offset, write(producer, fmt::format("{}{}", kReportKey, options_.node), own.to_json()));
  WT_TRY(read(stream, offset + 1, {}));
  has_reported_ = true;

  const std::optional<FailureDetector::Liveness> liveness = failure_detector_.evaluate(base::now(), fenced);
  if (!liveness || liveness->present.empty() || *liveness->present.begin() != options_.node) return {};
  const View seen = view();
  const std::optional<Assignment> assignment = options_.assign(seen, *liveness);
  if (!assignment || *assignment == seen.assignment) return {};
  WT_ASSIGN(const int64_t assigned_at, write(producer, kAssignmentKey, encode_assignment(*assignment)));
  return read(stream, assigned_at + 1, {});
}

}  // namespace app
