#pragma once

#include <condition_variable>
#include <functional>
#include <thread>

#include "app/runtime/report/node_report.h"
#include "app/runtime/scheduler/failure_detector.h"
#include "base/text/json.h"
#include "stream/client/client.h"

namespace app {

/// One compacted partition with each worker's report, and the assignment of sources and sinks to nodes. It is created
/// when the cluster gets its first pipeline.
inline constexpr const char* kWorkersTopic = "_waltide.workers";

base::Result<> create_workers_topic(const stream::Client& client);

/// Follows the workers topic on a thread of its own. On a worker node it also writes a report every second. The live
/// worker with the lowest id writes the assignment. Thread-safe.
class WorkerRegistry {
 public:
  struct ReceivedReport {
    /// Until the first has come, the node counts as having left.
    std::shared_ptr<const NodeReport> body = std::make_shared<NodeReport>(NodeReport{.has_left = true});
    std::shared_ptr<const TablesById> tables = std::make_shared<TablesById>();
    base::Instant at;

    /// Whether its node is still reporting.
    [[nodiscard]] bool is_fresh() const;
  };

  struct Assignment {
    Placement placement;
    int64_t revision = -1;  ///< The control topic's offset of the newest pipeline that it knows of.

    bool operator==(const Assignment&) const = default;
  };

  struct View {
    enum class Topic { kUnknown, kAbsent, kFollowed };

    Topic topic = Topic::kUnknown;
    std::map<int32_t, ReceivedReport> reports;  ///< This node's own among them.
    Assignment assignment;
  };

  /// The functions are called on the worker registry's thread.
  struct Options {
    int32_t node = 0;
    bool is_alone = false;  ///< No other node can create the topic, so it is looked up only after wake().
    stream::Client client;
    std::function<Nodes()> fenced;
    std::function<NodeReport()> report;  ///< Empty for a node that is no worker.
    std::function<std::optional<Assignment>(const View&, const FailureDetector::Liveness&)> assign;
  };

  explicit WorkerRegistry(Options options);
  /// A worker reports that it has left, so that its work is reassigned at once.
  ~WorkerRegistry() = default;

  [[nodiscard]] View view() const;
  /// Makes the thread report now, or look up the topic now.
  void wake();
  /// Looks up the topic again and waits briefly for the result, unless the topic is already being followed.
  void refresh_topic();

 private:
  void run(const std::stop_token& stop);
  base::Result<> attempt(const std::stop_token& stop);
  /// False if stopped.
  base::Result<bool> await_topic(const std::stop_token& stop);
  /// Reads the records up to `end`, and then those that arrive within `timeout`.
  base::Result<> read(stream::Reader& stream, int64_t end, base::Millis timeout);
  void take(std::string_view key, std::string_view value, base::Instant written_at);
  base::Result<> report_tables(stream::Producer& producer, const NodeReport& own);
  base::Result<> report(stream::Producer& producer, stream::Reader& stream);
  void set_topic(View::Topic topic);

  const Options options_;
  const std::string incarnation_;
  FailureDetector failure_detector_;
  int64_t next_ = 0;
  bool caught_up_ = false;
  bool has_reported_ = false;
  std::string sent_tables_;
  base::Instant listed_at_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  View view_;
  bool wake_requested_ = false;
  uint64_t lookups_begun_ = 0;
  uint64_t lookups_ended_ = 0;
  std::jthread thread_;
};

}  // namespace app
