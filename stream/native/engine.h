#pragma once

#include <future>

#include "stream/native/cluster.h"
#include "stream/native/fetcher.h"

namespace stream::native {

/// The client's thread, and what lives on it. Readers, producers and group members share it, and no task on its loop
/// may own it.
class Engine {
 public:
  static base::Result<std::shared_ptr<Engine>> start(ClusterOptions options) {
    WT_ASSIGN(auto loop, base::EventLoop::create());
    return std::make_shared<Engine>(std::move(loop), std::move(options));
  }

  Engine(std::unique_ptr<base::EventLoop> loop, ClusterOptions options)
      : loop_(std::move(loop)),
        cluster_(*loop_, std::move(options)),
        fetcher_(cluster_, broker::Isolation::kReadUncommitted),
        committed_fetcher_(cluster_, broker::Isolation::kReadCommitted) {
    loop_->start();
  }
  ~Engine() { loop_->stop(); }

  /// For any thread.
  void post(base::Scheduler::Task task) { loop_->post(std::move(task)); }

  /// For any thread but the loop's. Runs `start(done)` on the loop, and waits for it to call `done` with an Answer<T>.
  /// `start` may run after the deadline, so it must own what it uses.
  template <typename T, typename Start>
  Answer<T> await(base::Instant deadline, Start start) {
    const auto promise = std::make_shared<std::promise<Answer<T>>>();
    std::future<Answer<T>> answer = promise->get_future();
    post([promise, start = std::move(start)] {
      start([promise](Answer<T> given) { promise->set_value(std::move(given)); });
    });
    if (answer.wait_until(deadline) != std::future_status::ready) return std::unexpected(ApiError{kNetworkError});
    return answer.get();
  }

  /// For tasks on the loop.
  [[nodiscard]] Cluster& cluster() { return cluster_; }
  [[nodiscard]] Fetcher& fetcher(bool read_committed) { return read_committed ? committed_fetcher_ : fetcher_; }

 private:
  const std::unique_ptr<base::EventLoop> loop_;
  Cluster cluster_;
  Fetcher fetcher_;
  Fetcher committed_fetcher_;  ///< A fetch has one isolation level for all its partitions.
};

}  // namespace stream::native
