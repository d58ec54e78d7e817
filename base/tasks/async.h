#pragma once

#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "base/tasks/wait.h"

namespace base {

/// The future result of work that runs on its own thread. Copies share it, and destroying the last copy waits for the
/// work.
template <typename T>
class Async {
 public:
  Async() = default;

  static Async start(std::function<T()> work) {
    Async started;
    started.state_ = std::make_shared<State>();
    const auto run = [&state = *started.state_, work = std::move(work)] {
      T value = work();
      const std::scoped_lock lock(state.mutex);
      state.value = std::move(value);
      state.changed.notify_all();
    };
    Simulation::current == nullptr ? void(started.state_->thread = std::jthread(run)) : Simulation::current->spawn(run);
    return started;
  }

  [[nodiscard]] bool valid() const { return state_ != nullptr; }

  [[nodiscard]] bool is_ready() const {
    const std::scoped_lock lock(state_->mutex);
    return state_->value.has_value();
  }

  /// Waits for the result.
  const T& get() const { return state_->await(); }

  /// Waits for the result and moves it out, so there must be no other copy. It is then no longer valid.
  T take() { return std::move(std::exchange(state_, nullptr)->await()); }

 private:
  struct State {
    ~State() { await(); }

    T& await() {
      std::unique_lock lock(mutex);
      wait_until(changed, lock, Instant::max(), [this] { return value.has_value(); });
      return *value;
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::optional<T> value;
    std::jthread thread;
  };

  std::shared_ptr<State> state_;
};

}  // namespace base
