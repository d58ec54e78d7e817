#include "base/tasks/event_loop.h"

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace base {
namespace {

using Callback = Scheduler::Task;

// File systems fold the journal commits of syncs that run at once into one.
constexpr size_t kSyncThreads = 6;
constexpr size_t kLookupThreads = 4;
constexpr Millis kKeepIdleWorker{500};

/// The thread inherits a mask that leaves signals to the program's own threads. That also keeps SIGPIPE, which
/// sendfile has no flag against, from ending the process.
std::thread start_thread(const char* name, Callback body) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(std::move(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

/// A pool of threads that start on demand, and end when idle, all but the last. Each finished job's completion is
/// posted back to the loop.
class Workers {
 public:
  Workers(Scheduler& loop, const char* name, size_t max_threads)
      : loop_(loop), name_(name), max_threads_(max_threads) {}

  void add(Callback work, Callback done) {
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back({std::move(work), std::move(done)});
      if (jobs_.size() > idle_ && threads_.size() < max_threads_) {
        threads_.push_back(start_thread(name_, [this] { serve(); }));
      }
    }
    wake_.notify_one();
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
    if (retired_.joinable()) retired_.join();
  }

 private:
  struct Job {
    Callback work;
    Callback done;
  };

  void serve() {
    while (std::optional<Job> job = next()) {
      std::exchange(job->work, {})();
      loop_.post(std::move(job->done));
    }
  }

  std::optional<Job> next() {
    std::unique_lock lock(mutex_);
    ++idle_;
    const auto is_called = [this] { return stopping_ || !jobs_.empty(); };
    if (!wake_.wait_for(lock, kKeepIdleWorker, is_called) && threads_.size() == 1) wake_.wait(lock, is_called);
    --idle_;
    if (stopping_) return std::nullopt;
    if (jobs_.empty()) {
      retire();
      return std::nullopt;
    }
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  /// Takes the calling thread out of the pool. The next thread to retire joins it, or else stop() does.
  void retire() {
    if (retired_.joinable()) retired_.join();
    const auto own = std::ranges::find(threads_, std::this_thread::get_id(), &std::thread::get_id);
    retired_ = std::move(*own);
    threads_.erase(own);
  }

  Scheduler& loop_;
  const char* name_;
  size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Job> jobs_;
  std::vector<std::thread> threads_;
  std::thread retired_;
  size_t idle_ = 0;
  bool stopping_ = false;
};

/// Asio cannot cancel a wait that has already completed, so each handler checks that its owner still lives.
class Owner {
 protected:
  auto guarded(Callback task) {
    return [alive = std::weak_ptr(alive_), task = std::move(task)](const asio::error_code&) {
      if (!alive.expired()) task();
    };
  }

 private:
  std::shared_ptr<char> alive_ = std::make_shared<char>();
};

class AsioTimer final : public Scheduler::Timer, Owner {
 public:
  AsioTimer(asio::io_context& context, Instant when, Callback task) : timer_(context, when) {
    timer_.async_wait(guarded(std::move(task)));
  }

 private:
  asio::steady_timer timer_;
};

class AsioWatch final : public EventLoop::Watch, Owner {
 public:
  explicit AsioWatch(asio::posix::stream_descriptor stream) : stream_(std::move(stream)) {}

  void when_readable(Callback task) override { stream_.async_wait(stream_.wait_read, guarded(std::move(task))); }
  void when_writable(Callback task) override { stream_.async_wait(stream_.wait_write, guarded(std::move(task))); }
  int descriptor() override { return stream_.native_handle(); }

 private:
  asio::posix::stream_descriptor stream_;
};

class AsioLoop final : public EventLoop {
 public:
  ~AsioLoop() override { AsioLoop::stop(); }

  [[nodiscard]] Instant now() const override { return base::now(); }
  [[nodiscard]] int64_t unix_ms() const override { return base::unix_ms(); }

  void post(Callback task) override { asio::post(context_, std::move(task)); }

  std::unique_ptr<Timer> at(Instant when, Callback task) override {
    return std::make_unique<AsioTimer>(context_, when, std::move(task));
  }

  void offload(WorkQueue queue, Callback work, Callback done) override {
    (queue == WorkQueue::kSync         ? syncers_
     : queue == WorkQueue::kBackground ? background_
                                       : lookups_)
        .add(std::move(work), std::move(done));
  }

  void start() override {
    thread_ = start_thread("event-loop", [this] {
      const auto keep_running = asio::make_work_guard(context_);
      context_.run();
    });
  }

  void stop() override {
    context_.stop();
    if (thread_.joinable()) thread_.join();
    syncers_.stop();
    background_.stop();
    lookups_.stop();
  }

  Result<std::unique_ptr<Watch>> watch(Descriptor descriptor) override {
    asio::posix::stream_descriptor stream(context_);
    asio::error_code error;
    if (stream.assign(descriptor.get(), error)) return fail("cannot watch a socket: {}", error.message());
    std::ignore = descriptor.release();
    return std::make_unique<AsioWatch>(std::move(stream));
  }

 private:
  asio::io_context context_{1};
  asio::steady_timer opens_the_reactor_{context_};  // So that a lack of descriptors shows in create().
  Workers syncers_{*this, "loop-sync", kSyncThreads};
  Workers background_{*this, "loop-background", 1};
  Workers lookups_{*this, "loop-lookup", kLookupThreads};
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<EventLoop>> EventLoop::create() {
  try {
    return std::make_unique<AsioLoop>();
  } catch (const std::system_error& error) {
    return fail("cannot create an event loop: {}", error.what());
  }
}

}  // namespace base
