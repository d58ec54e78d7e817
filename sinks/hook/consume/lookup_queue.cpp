#include "sinks/hook/consume/lookup_queue.h"

#include <algorithm>
#include <ranges>

namespace sinks::hook {
namespace {

constexpr size_t kEventsPerLookup = 256;
constexpr size_t kMaxLookedUpBytes = 16 << 20;

bool awaits_lookups(const LookupQueue::Entry& entry) { return entry.delivery && entry.delivery->lookup; }
bool is_deferred(const LookupQueue::Entry& entry) { return entry.delivery && entry.delivery->deferred; }

}  // namespace

void LookupQueue::add(Entry entry) {
  std::list<Entry>& entries = lanes_[entry.partition].entries;
  const auto place = is_deferred(entry) ? std::ranges::find_if_not(entries, is_deferred) : entries.end();
  entries.insert(place, std::move(entry));
  ++size_;
}

void LookupQueue::clear() {
  batch_.clear();
  lanes_.clear();
  size_ = 0;
  error_.reset();
}

void LookupQueue::finished(const Delivery& delivery) {
  size_t& held = lanes_[delivery.partition].held_bytes;
  held -= std::min(held, delivery.lookup_bytes);
}

base::Result<> LookupQueue::complete_batch(const Outcomes& outcomes) {
  if (!outcomes) return base::Failure(outcomes.error());
  for (size_t at = 0; at < batch_.size(); ++at) WT_TRY(renderer_.complete(*batch_[at], (*outcomes)[at]));
  return {};
}

std::vector<LookupQueue::Entry> LookupQueue::take_ready() {
  if (has_ended_.exchange(false)) {
    const Outcomes outcomes = running_.take();
    const base::Result<> completed = batch_.empty() ? base::Result<>() : complete_batch(outcomes);
    std::erase_if(batch_, [](const Delivery* delivery) { return !delivery->lookup; });
    error_ = completed ? std::nullopt : std::optional(completed.error());
    if (error_) retry_at_ = base::now() + backoff_.after(*error_, started_at_);
    if (!error_) backoff_ = {};
  }
  std::vector<Entry> ready;
  if (empty()) return ready;
  for (auto& [entries, held_bytes] : std::views::values(lanes_)) {
    for (; !entries.empty() && !awaits_lookups(entries.front()); entries.pop_front())
      ready.push_back(std::move(entries.front()));
  }
  size_ -= ready.size();
  return ready;
}

void LookupQueue::choose_batch() {
  std::vector<Lane*> open;
  for (Lane& lane : std::views::values(lanes_)) {
    if (!lane.entries.empty() && lane.held_bytes < kMaxLookedUpBytes) open.push_back(&lane);
  }
  for (size_t at = 0; at < open.size(); ++at) {
    // Each partition gets an even share of the room that is left.
    const size_t room = kEventsPerLookup - std::min(batch_.size(), kEventsPerLookup);
    const size_t end = batch_.size() + std::max<size_t>(room / (open.size() - at), 1);
    for (auto entry = open[at]->entries.begin(); entry != open[at]->entries.end() && batch_.size() < end; ++entry) {
      if (awaits_lookups(*entry)) batch_.push_back(&*entry->delivery);
    }
  }
}

base::Instant LookupQueue::start_batch(base::Instant now) {
  if (running_.valid() || empty()) return base::Instant::max();
  if (now < retry_at_) return retry_at_;
  if (batch_.empty()) choose_batch();
  if (batch_.empty()) return base::Instant::max();
  std::vector<std::shared_ptr<const LookupRequest>> requests(batch_.size());
  std::ranges::transform(batch_, requests.begin(), &Delivery::lookup);
  started_at_ = now;
  running_ = base::Async<Outcomes>::start([this, requests = std::move(requests)] {
    std::vector<const LookupRequest*> pointers(requests.size());
    std::ranges::transform(requests, pointers.begin(), [](const auto& request) { return request.get(); });
    Outcomes outcomes = runner_.run(pointers);
    has_ended_ = true;
    wake_();
    return outcomes;
  });
  return base::Instant::max();
}

}  // namespace sinks::hook
