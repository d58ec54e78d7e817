#include "base/tasks/task.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <thread>

#include "base/assert.h"
#include "base/files/descriptor.h"
#include "base/tasks/wait.h"

namespace base {
namespace {

/// A step that has run this long is taken to be blocked, and no longer counts against the cores.
constexpr Millis kLongStep{20};
constexpr Seconds kKeepIdleThread{3};
constexpr size_t kThreadNameBytes = 15;
constexpr uint64_t kNoTask = 0;

}  // namespace

struct Task::State {
  enum class Phase { kQueued, kRunning, kWaiting, kEnded };

  std::string name;
  Step step;
  std::stop_source stop;
  Context context;

  // Under the pool's lock.
  uint64_t id = kNoTask;
  Phase phase = Phase::kQueued;
  bool woken = false;  ///< During its step, so it does not wait afterwards.
  Wait wait;
};

/// One thread, the dispatcher, watches the tasks' descriptors and deadlines, and starts the threads that run steps.
class Task::Pool {
 public:
  /// It is never destroyed, since its threads are not joined.
  static Pool& instance() {
    static Pool& pool = *new Pool();
    return pool;
  }

  void add(const std::shared_ptr<State>& task) {
    if (Simulation::current != nullptr) return Simulation::current->spawn([task] { simulate(*task); });
    const std::scoped_lock lock(mutex_);
    task->id = ++last_id_;
    tasks_[task->id] = task;
    if (task->id == kNoTask + 1) std::thread([this] { dispatch(); }).detach();
    enqueue(*task);
  }

  void wake(State& task) {
    const std::scoped_lock lock(mutex_);
    end_wait(task);
  }

  bool has_ended(const State& task) {
    const std::scoped_lock lock(mutex_);
    return task.phase == State::Phase::kEnded;
  }

  void await_end(const State& task) {
    std::unique_lock lock(mutex_);
    wait_until(ended_, lock, Instant::max(), [&] { return task.phase == State::Phase::kEnded; });
  }

 private:
  struct Thread {
    std::condition_variable called;
    bool is_idle = false;
    Instant busy_since;
  };

  Pool() : epoll_(::epoll_create1(EPOLL_CLOEXEC)), interrupt_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    epoll_event event{EPOLLIN, {.u64 = kNoTask}};
    WT_ASSERT(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, interrupt_.get(), &event) == 0);
  }

  /// In a simulation each task is a thread, which never counts as waiting here.
  static void simulate(State& task) {
    while (const std::optional<Wait> wait = task.step(task.context)) {
      Simulation::current->block(wait->until, [&] { return task.woken; });
      task.woken = false;
    }
    task.phase = State::Phase::kEnded;
  }

  /// Makes sure that the dispatcher wakes by that time.
  void dispatch_by(Instant when) {
    if (when >= dispatcher_wakes_at_) return;
    dispatcher_wakes_at_ = when;
    ::eventfd_write(interrupt_.get(), 1);
  }

  void enqueue(State& task) {
    task.phase = State::Phase::kQueued;
    queue_.push_back(&task);
    find_thread();
  }

  /// For a task that has just been queued.
  void find_thread() {
    if (idle_.empty()) return dispatch_by(count_fresh(now()) < cores_ ? now() : now() + kLongStep);
    // Waking the thread that went idle last lets the other idle threads time out.
    Thread& thread = *idle_.back();
    idle_.pop_back();
    thread.is_idle = false;
    thread.busy_since = now();
    thread.called.notify_one();
  }

  void begin_wait(State& task, Wait wait) {
    task.phase = State::Phase::kWaiting;
    task.wait = wait;
    epoll_event event{EPOLLIN | EPOLLONESHOT, {.u64 = task.id}};
    // A descriptor that cannot be watched is polled.
    if (wait.descriptor >= 0 && ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wait.descriptor, &event) != 0) {
      task.wait = {std::min(wait.until, now() + kLongStep)};
    }
    deadlines_.emplace(task.wait.until, &task);
    dispatch_by(task.wait.until);
  }

  void end_wait(State& task) {
    task.woken = true;
    if (task.phase != State::Phase::kWaiting) return;
    deadlines_.erase({task.wait.until, &task});
    if (task.wait.descriptor >= 0) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, task.wait.descriptor, nullptr);
    enqueue(task);
  }

  /// The threads that are running a step that does not count as blocked yet.
  [[nodiscard]] size_t count_fresh(Instant at) const {
    return std::ranges::count_if(
        threads_, [&](const Thread& thread) { return !thread.is_idle && at - thread.busy_since < kLongStep; });
  }

  void dispatch() {
    ::pthread_setname_np(::pthread_self(), "task-dispatch");
    std::array<epoll_event, 64> events{};
    std::unique_lock lock(mutex_);
    for (;;) {
      // Nobody needs to interrupt it while it is awake.
      dispatcher_wakes_at_ = Instant::min();
      const Instant at = now();
      while (!deadlines_.empty() && deadlines_.begin()->first <= at) end_wait(*deadlines_.begin()->second);
      for (size_t fresh = count_fresh(at), left = queue_.size(); idle_.empty() && left > 0 && fresh < cores_;
           ++fresh, --left) {
        const auto thread = threads_.emplace(threads_.end());
        thread->busy_since = at;
        std::thread([this, thread] { serve(thread); }).detach();
      }
      dispatcher_wakes_at_ = std::min({deadlines_.empty() ? Instant::max() : deadlines_.begin()->first,
                                       queue_.empty() ? Instant::max() : at + kLongStep, at + std::chrono::hours(1)});
      const auto timeout = static_cast<int>(std::chrono::ceil<Millis>(dispatcher_wakes_at_ - at).count());
      lock.unlock();
      const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout);
      lock.lock();
      dispatcher_wakes_at_ = Instant::min();
      for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        eventfd_t ignored = 0;
        const uint64_t id = event.data.u64;  // The struct is packed, so no reference may bind to its member.
        if (id == kNoTask) ::eventfd_read(interrupt_.get(), &ignored);
        if (const auto task = tasks_.find(id); task != tasks_.end()) end_wait(*task->second);
      }
    }
  }

  void serve(std::list<Thread>::iterator self) {
    std::unique_lock lock(mutex_);
    for (uint64_t named_for = kNoTask;;) {
      if (queue_.empty()) {
        self->is_idle = true;
        idle_.push_back(&*self);
        if (self->called.wait_for(lock, kKeepIdleThread, [&] { return !self->is_idle; })) continue;
        std::erase(idle_, &*self);
        threads_.erase(self);
        return;
      }
      State& task = *queue_.front();
      queue_.pop_front();
      task.phase = State::Phase::kRunning;
      task.woken = false;
      self->busy_since = now();
      const bool renames = std::exchange(named_for, task.id) != task.id;
      lock.unlock();
      if (renames) ::pthread_setname_np(::pthread_self(), task.name.c_str());
      const std::optional<Wait> wait = task.step(task.context);
      lock.lock();
      end_step(task, wait);
    }
  }

  void end_step(State& task, const std::optional<Wait>& wait) {
    if (!wait) {
      task.phase = State::Phase::kEnded;
      tasks_.erase(task.id);
      ended_.notify_all();
    } else if (task.woken || wait->until <= now()) {
      // This thread is about to check the queue, so it need not wake another.
      task.phase = State::Phase::kQueued;
      queue_.push_back(&task);
      if (queue_.size() > 1) find_thread();
    } else {
      begin_wait(task, *wait);
    }
  }

  const size_t cores_ = std::max(2U, std::thread::hardware_concurrency());
  const Descriptor epoll_;
  const Descriptor interrupt_;

  std::mutex mutex_;
  std::condition_variable ended_;
  uint64_t last_id_ = kNoTask;
  std::map<uint64_t, std::shared_ptr<State>> tasks_;  ///< Those that have not ended.
  std::deque<State*> queue_;
  std::set<std::pair<Instant, State*>> deadlines_;
  std::list<Thread> threads_;
  std::vector<Thread*> idle_;
  Instant dispatcher_wakes_at_ = Instant::min();
};

Task::Task(std::string name, Step step) : state_(std::make_shared<State>()) {
  name.resize(std::min(name.size(), kThreadNameBytes));
  state_->name = std::move(name);
  state_->step = std::move(step);
  state_->context = {state_->stop.get_token(), [weak = std::weak_ptr(state_)] {
                       if (const auto state = weak.lock()) Pool::instance().wake(*state);
                     }};
  Pool::instance().add(state_);
}

Task::~Task() {
  stop();
  Pool::instance().await_end(*state_);
  // A late wake() may hold the state, and must not be the one to destroy what the step owns.
  state_->step = {};
}

void Task::wake() { Pool::instance().wake(*state_); }

void Task::stop() {
  if (state_->stop.request_stop()) wake();
}

bool Task::is_stopping() const { return state_->stop.stop_requested(); }

bool Task::has_ended() const { return Pool::instance().has_ended(*state_); }

}  // namespace base
