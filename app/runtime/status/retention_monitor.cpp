#include "app/runtime/status/retention_monitor.h"

#include <set>

#include "base/config/units.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Result;

constexpr base::Seconds kRetentionFreshFor{10};
/// Kafka's default, for a topic with no setting of its own.
constexpr base::Millis kUsualRetention = std::chrono::days(7);
constexpr int64_t kSampledRecords = 50;
/// Roughly what a record's headers and framing take.
constexpr int64_t kRecordOverheadBytes = 100;

}  // namespace

Result<> RetentionMonitor::refresh(const Backlogs& backlogs) {
  std::set<std::string> stale;
  for (const auto& [place, backlog] : backlogs) {
    const auto known = limits_.find(place.topic);
    if (known == limits_.end() || base::now() - known->second.read_at > kRetentionFreshFor) stale.insert(place.topic);
  }
  WT_ASSIGN(auto found, client_.topic_settings(std::vector(stale.begin(), stale.end())));
  for (auto& [topic, settings] : found) {
    const bool deletes = settings["cleanup.policy"] != "compact";
    Limits& limits = limits_[topic] = {.read_at = base::now()};
    if (!deletes) continue;
    limits.ms = base::parse_number<int64_t>(settings["retention.ms"]).value_or(kUsualRetention.count());
    limits.bytes = base::parse_number<int64_t>(settings["retention.bytes"]).value_or(-1);
  }
  return {};
}

Result<int64_t> RetentionMonitor::sample(const stream::TopicPartition& partition, const Backlog& backlog) const {
  const int64_t count = std::min(backlog.end - backlog.first, kSampledRecords);
  int64_t bytes = 0;
  WT_TRY(client_.scan({{partition, backlog.first}}, {{partition, backlog.first + count}},
                      [&](const stream::Message& record) -> Result<> {
                        bytes += std::ssize(record.key()) + std::ssize(record.value());
                        return {};
                      }));
  return bytes / count + kRecordOverheadBytes;
}

Result<RetentionMonitor::Use> RetentionMonitor::measure(const Backlogs& backlogs, base::Millis age) {
  WT_TRY(refresh(backlogs));
  Use use;
  const auto weigh = [&](int64_t used, int64_t limit, const auto& describe) {
    const double share = static_cast<double>(used) / static_cast<double>(std::max<int64_t>(limit, 1));
    if (share <= use.share) return;
    use.share = share;
    if (2 * used <= limit) return;
    use.warning =
        fmt::format("retention will soon overtake it: {}. Get the sink going, or raise the retention", describe());
  };
  for (const auto& entry : backlogs) {
    const std::string& topic = entry.first.topic;
    Limits& limits = limits_[topic];
    if (limits.ms >= 0) {
      weigh(age.count(), limits.ms, [&] {
        return fmt::format("it is {} s behind, and topic {} keeps events for {} s", age.count() / 1000, topic,
                           limits.ms / 1000);
      });
    }
    if (limits.bytes < 0) continue;
    if (!limits.record_bytes) {
      WT_ASSIGN(limits.record_bytes, sample(entry.first, entry.second));
    }
    const int64_t bytes = (entry.second.end - entry.second.first) * *limits.record_bytes;
    weigh(bytes, limits.bytes, [&] {
      return fmt::format("it is about {} behind in a partition of topic {}, which keeps {}", base::size_text(bytes),
                         topic, base::size_text(limits.bytes));
    });
  }
  return use;
}

}  // namespace app
