#pragma once

#include <gmock/gmock.h>

#include <thread>

#include "base/files/temp_dir.h"
#include "base/text/json.h"
#include "broker/node.h"
#include "sinks/hook/admin/hook_admin.h"
#include "sinks/hook/consume/hook_sink.h"
#include "sinks/slack/slack.h"
#include "sinks/webhook/webhook.h"
#include "stream/schema_store.h"
#include "tests/support/endpoint.h"
#include "tests/support/expect.h"
#include "tests/support/shop.h"

namespace sinks {

using slack::SlackTarget;
using webhook::WebhookTarget;

/// A worker on its own thread. Destruction stops it cleanly.
class RunningHook {
 public:
  explicit RunningHook(std::vector<std::unique_ptr<base::Worker>> workers) : workers_(std::move(workers)) {
    for (const auto& worker : workers_) {
      tasks_.emplace_back("hook", [&worker](const auto& context) { return worker->step(context); });
    }
  }
  ~RunningHook() { request_stop(); }

  /// That of the worker that is worst off, with the events of all.
  [[nodiscard]] base::WorkerStatus status() const;
  [[nodiscard]] std::string error() const { return status().error.value_or(base::Error()).text(); }
  [[nodiscard]] bool reaches(base::WorkerState state) const {
    return support::eventually([&] { return status().state == state; });
  }
  void request_stop() {
    for (base::Task& task : tasks_) task.stop();
  }

 private:
  std::vector<std::unique_ptr<base::Worker>> workers_;
  std::deque<base::Task> tasks_;
};

/// A real broker and a real endpoint, with the test in the place of source `shop`.
class HookTest : public testing::Test {
 protected:
  using Values = shop::Values;
  using Texts = std::vector<std::string>;

  HookTest();

  void stop_broker() { node_.reset(); }
  void start_broker();

  /// Logs a table's schema, and makes it the table that the next events are of.
  void publish(schemas::TableSchema table);

  /// The stamp of a new transaction's only change.
  schemas::Stamp stamp(schemas::Op op);
  /// Queues an event. `other_row` is for either half of a key change.
  void write(const schemas::Stamp& stamp, const Values& before, const Values& after, const Values& other_row = {});
  void change_key(const Values& before, const Values& after);
  void truncate();
  /// Says that all changes so far are in the log.
  void write_mark();
  /// Writes to partition 0 of a topic, as an application does, and waits.
  void produce(const std::string& topic, std::string_view key, std::string_view value);
  void insert(const Values& row) { write(stamp(schemas::Op::kInsert), {}, row); }
  void update(const Values& before, const Values& after) { write(stamp(schemas::Op::kUpdate), before, after); }
  /// Waits until the queued events are in the log.
  void flush();

  /// Establishes the start, as the app does, and runs the workers that `options` asks for, with a client of their own.
  std::unique_ptr<RunningHook> start(const std::string& instance = "");

  /// How many events are past the group's offsets.
  int64_t lag();
  /// Flushes, and waits until there is no lag.
  [[nodiscard]] bool caught_up();

  [[nodiscard]] bool accepts(size_t count) const {
    return support::eventually([&] { return endpoint.accepted().size() >= count; });
  }
  /// Has the endpoint answer 400 to the bodies that hold `text`, and echo the path.
  void refuse_bodies_with(const std::string& text);
  std::unique_ptr<hook::HookAdmin> hook_admin() { return support::must(hook::HookAdmin::open(client, spec, options)); }
  /// The text of each accepted Slack message.
  [[nodiscard]] Texts messages() const;

  WebhookTarget& webhook() { return *options.target.get_if<WebhookTarget>(); }
  /// A column of the new row in each accepted request.
  [[nodiscard]] Texts accepted(std::string_view column) const;
  static base::Json json(std::string_view text) { return support::must(base::Json::parse(text)); }

 private:
  base::TempDir folder_;
  base::Address address_;
  std::unique_ptr<broker::Node> node_;

 protected:
  stream::Client client;
  support::Endpoint endpoint;
  SinkSpec spec{"store", "hook", {{"shop"}}};
  HookOptions options;
  std::optional<int64_t> commit_ms;  ///< Of the next events, in place of the present.

 private:
  std::unique_ptr<stream::Producer> producer_;
  size_t unacknowledged_ = 0;
  uint64_t lsn_ = 0;
  schemas::TableSchema table_;
  std::map<std::string, int32_t> versions_;
  stream::Offsets partitions_;
};

}  // namespace sinks
