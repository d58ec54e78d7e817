#include "connectors/postgres/standby/standby.h"

#include "base/logging/log.h"
#include "base/tasks/worker.h"
#include "connectors/postgres/standby/store_follower.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace connectors::postgres {
namespace {

using base::Result;

/// Marks gather for this long, since a few large steps cost less than many small ones.
constexpr base::Millis kIdleInterval{100};
constexpr base::Seconds kMaintenanceInterval{1};

Result<> follow_store(const stream::Client& client, const Options& options, const std::stop_token& stop,
                      std::atomic<bool>& is_current) {
  const std::string& source = options.spec.name;
  WT_ASSIGN(const int64_t end, client.offset_at({stream::marks_topic(source), 0}, stream::kLatest));
  WT_ASSIGN(const stream::MarkState newest, stream::read_marks(client, source, end));
  const base::Json& receipt = newest.total().source_state["store"];
  if (receipt.is_null()) return base::transient("the source has no row store yet");
  WT_ASSIGN(const auto store, RowStore::open(options.store_folder, receipt));
  WT_ASSIGN(const auto follower, StoreFollower::open(client, source, *store, newest));
  for (base::Instant maintained_at; !stop.stop_requested();) {
    WT_ASSIGN(const bool moved, follower->step({}));
    is_current = follower->is_current();
    if (base::now() - maintained_at >= kMaintenanceInterval) {
      maintained_at = base::now();
      WT_TRY(follower->maintain());
    }
    if (!moved) base::sleep_for(stop, kIdleInterval);
  }
  return {};
}

}  // namespace

void run_standby(const stream::Client& client, const Options& options, const std::stop_token& stop,
                 std::atomic<bool>& is_current) {
  if (!options.spec.complete_rows) return RowStore::remove(options.store_folder);
  base::RetryBackoff backoff;
  while (!stop.stop_requested()) {
    const base::Instant started = base::now();
    const Result<> followed = follow_store(client, options, stop, is_current);
    is_current = false;
    if (followed) return;
    if (followed.error().kind == base::ErrorKind::kTransient) {
      base::log_debug("standby of source {}: {}", options.spec.name, followed.error().text());
    } else {
      base::log_warn("standby of source {}: {}", options.spec.name, followed.error().text());
    }
    base::sleep_for(stop, backoff.after(followed.error(), started));
  }
}

}  // namespace connectors::postgres
