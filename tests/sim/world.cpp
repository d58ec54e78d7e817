#include "tests/sim/world.h"

#include <ctime>

namespace sim {
namespace {

constexpr int64_t kStartMs = 1'700'000'000'000;
constexpr base::Millis kLookInterval{100};
/// Heartbeats and keep-alives take less. They are so many that their noise would drown what is being measured.
constexpr Micros kLongTask{100};

std::chrono::nanoseconds cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return base::Seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

World::Due World::schedule(Micros delay, Task task, Processor* processor) {
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const Due due{now_ + delay, ++serials_, free_slots_.back()};
  free_slots_.pop_back();
  slots_[due.slot] = {std::move(task), processor, due.serial, processor == nullptr ? 0 : processor->life_};
  queue_.push(due);
  return due;
}

void World::run_for(Micros time) {
  const Micros end = now_ + time;
  while (!queue_.empty() && queue_.top().at <= end) {
    const Due due = queue_.top();
    queue_.pop();
    now_ = due.at;
    Event& event = slots_[due.slot];
    Processor* const processor = event.processor;
    const bool stands = event.serial != 0 && (event.life == 0 || event.life == processor->life_);
    if (stands && processor != nullptr && processor->paused_until > now_) {
      queue_.push({processor->paused_until, due.serial, due.slot});
      continue;
    }
    const Task task = std::exchange(event, {}).task;
    free_slots_.push_back(due.slot);
    if (!stands) continue;
    ++events;
    const std::chrono::nanoseconds began = times_tasks ? cpu_time() : std::chrono::nanoseconds();
    task();
    if (processor == nullptr) continue;
    if (const auto took = times_tasks ? cpu_time() - began : began; took >= kLongTask) processor->busy += took;
    processor->after_each_task_();
  }
  now_ = end;
}

bool World::run_until(const std::function<bool()>& condition, Micros timeout) {
  for (const Micros deadline = now_ + timeout; !condition(); run_for(kLookInterval)) {
    if (now_ >= deadline) return false;
  }
  return true;
}

void World::clear() {
  queue_ = {};
  // A task may own a timer, which looks at its slot as it goes.
  for (Event& event : slots_) std::exchange(event, {});
}

void World::print(const std::string& line) const {
  fmt::print(stderr, "{:10.6f} {}\n", std::chrono::duration<double>(now_).count(), line);
}

class Processor::Alarm final : public Timer {
 public:
  Alarm(World& world, World::Due due) : world_(world), due_(due) {}
  ~Alarm() override {
    if (World::Event& event = world_.slots_[due_.slot]; event.serial == due_.serial) event.serial = 0;
  }

 private:
  World& world_;
  World::Due due_;
};

base::Instant Processor::now() const {
  const auto elapsed = static_cast<double>((world_.now() - drifting_since_).count());
  return base::Instant(shown_then_ + Micros(static_cast<int64_t>(elapsed * rate_)));
}

int64_t Processor::unix_ms() const {
  return kStartMs + wall_clock_error_ms + std::chrono::duration_cast<base::Millis>(world_.now()).count();
}

std::unique_ptr<base::Scheduler::Timer> Processor::at(base::Instant when, Task task) {
  const double wait = std::chrono::duration<double, std::micro>(when - now()).count() / rate_;
  const Micros delay(static_cast<int64_t>(std::max(wait, 0.0)) + 2);
  return std::make_unique<Alarm>(world_, world_.schedule(delay, std::move(task), this));
}

void Processor::offload(WorkQueue queue, Task work, Task done) {
  Micros delay = world_.between(Micros(50), slowest_job);
  if (queue == WorkQueue::kBackground) {
    chores_end_at_ = std::max(chores_end_at_, world_.now()) + delay;
    delay = chores_end_at_ - world_.now();
  }
  // A crash can fall before the work, or between the work and its callback.
  const auto job = [this, work = std::move(work), done = std::move(done)]() mutable {
    work();
    world_.schedule(world_.between(Micros(10), Micros(300)), std::move(done), this);
  };
  world_.schedule(delay, job, this);
}

void Processor::deliver(Micros delay, Task task) {
  world_.slots_[world_.schedule(delay, std::move(task), this).slot].life = 0;
}

void Processor::reset() {
  ++life_;
  paused_until = {};
}

void Processor::drift(double rate) {
  shown_then_ = std::chrono::duration_cast<Micros>(now().time_since_epoch());
  drifting_since_ = world_.now();
  rate_ = rate;
}

}  // namespace sim
