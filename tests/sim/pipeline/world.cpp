#include "tests/sim/pipeline/world.h"

#include <cstdlib>

namespace sim::pipeline {
namespace {

constexpr size_t kStackBytes = 512 << 10;
constexpr int64_t kStartUnixMs = 1'700'000'000'000;
/// Far beyond any scenario, so a run that gets here has a thread that never ends.
constexpr std::chrono::hours kLongestRun{1};

}  // namespace

World::World(uint64_t seed, bool traces, Tally& tally)
    : traces_(traces), tally_(tally), random_(seed), start_(Instant() + std::chrono::hours(24)), now_(start_) {
  current = this;
}

World::~World() { current = nullptr; }

int64_t World::unix_ms() const { return kStartUnixMs + std::chrono::floor<base::Millis>(now_ - start_).count(); }

void World::spawn(std::shared_ptr<Process> process, std::function<void()> work) {
  if (spare_stacks_.empty()) spare_stacks_.push_back(std::make_unique_for_overwrite<char[]>(kStackBytes));
  Thread& thread = threads_.emplace_back(Thread{std::move(process), std::move(work), std::move(spare_stacks_.back())});
  spare_stacks_.pop_back();
  ::getcontext(&thread.context);
  thread.context.uc_stack = {.ss_sp = thread.stack.get(), .ss_size = kStackBytes};
  thread.context.uc_link = &scheduler_;
  ::makecontext(&thread.context, enter_thread, 0);
}

void World::enter_thread() {
  Thread& thread = *static_cast<World*>(current)->running_;
  // What the work owns may block as it is destroyed.
  std::exchange(thread.work, {})();
  thread.has_ended = true;
}

void World::block(Instant deadline, const std::function<bool()>& is_ready) {
  Thread& thread = *running_;
  // Time passes even in a loop that never waits.
  thread.deadline = std::max(deadline, now_ + Micros(10));
  thread.is_ready = is_ready ? &is_ready : nullptr;
  ::swapcontext(&thread.context, &scheduler_);
}

void World::after(Micros delay, std::function<void()> event) { events_.emplace(now_ + delay, std::move(event)); }

World::Thread* World::pick_thread() {
  runnable_.clear();
  for (Thread& thread : threads_) {
    if (thread.process && thread.process->frozen_until > now_) continue;
    if (thread.deadline <= now_ || (thread.is_ready != nullptr && (*thread.is_ready)())) runnable_.push_back(&thread);
  }
  return runnable_.empty() ? nullptr : runnable_[between(0, std::ssize(runnable_) - 1)];
}

void World::advance_time() {
  // The end of a freeze is among the events.
  Instant next = events_.empty() ? Instant::max() : events_.begin()->first;
  for (const Thread& thread : threads_) {
    if (thread.deadline > now_) next = std::min(next, thread.deadline);
  }
  if (next - start_ > kLongestRun) {
    fmt::print("a thread never ends. {}\n", outcome_.violation);
    std::abort();
  }
  now_ = next;
}

void World::run() {
  while (!threads_.empty()) {
    while (!events_.empty() && events_.begin()->first <= now_) events_.extract(events_.begin()).mapped()();
    running_ = pick_thread();
    if (running_ == nullptr) {
      advance_time();
      continue;
    }
    ++outcome_.events;
    ::swapcontext(&scheduler_, &running_->context);
    if (!running_->has_ended) continue;
    spare_stacks_.push_back(std::move(running_->stack));
    threads_.remove_if([](const Thread& thread) { return thread.has_ended; });
  }
  if (outcome_.violation.empty()) outcome_.simulated = std::chrono::floor<Micros>(now_ - start_);
}

base::Result<> World::travel() {
  const std::shared_ptr<Process>& own = process();
  if (own && !own->has_crashed && chance(fault_chance_)) {
    // A long freeze outlasts the process's sessions, so that another takes over and this one comes back beside it.
    chance(0.5) ? crash(*own) : freeze(own, between(Micros(0), chance(0.6) ? base::Seconds(12) : base::Seconds(2)));
  }
  sleep(between(Micros(50), chance(0.02) ? Micros(40'000) : Micros(1'000)));
  if (own && own->has_crashed) return base::transient("{} has crashed", own->name);
  return {};
}

void World::crash(Process& process) {
  trace(process.name + " crashes");
  count("crashes");
  process.has_crashed = true;
  process.frozen_until = {};
  process.away_since = process.away_since.value_or(now_);
  process.stop.request_stop();
}

void World::freeze(const std::shared_ptr<Process>& process, Micros time) {
  trace(fmt::format("{} freezes for {} ms", process->name, time.count() / 1000));
  count("freezes");
  process->frozen_until = now_ + time;
  process->away_since = now_;
  after(time, [this, process] {
    if (!process->has_crashed && process->frozen_until <= now_) process->away_since.reset();
  });
}

void World::violate(std::string what) {
  if (!outcome_.violation.empty()) return;
  trace(what);
  outcome_.violation = std::move(what);
  outcome_.simulated = std::chrono::floor<Micros>(now_ - start_);
}

void World::trace(std::string_view what) const {
  if (traces_) fmt::print(stderr, "{:10.4f}  {}\n", std::chrono::duration<double>(now_ - start_).count(), what);
}

}  // namespace sim::pipeline
