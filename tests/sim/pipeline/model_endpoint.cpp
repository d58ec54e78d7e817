#include "tests/sim/pipeline/model_endpoint.h"

#include <algorithm>

namespace sim::pipeline {

class ModelEndpoint::Requests final : public base::HttpRequests {
 public:
  explicit Requests(ModelEndpoint& endpoint) : endpoint_(endpoint), world_(endpoint.world_) {}

  base::Result<> start(Tag tag, base::HttpRequest request) override {
    if (world_.process()->has_crashed) return base::transient("the process has crashed");
    const bool is_refused = world_.has_faults() && world_.chance(0.03);
    const bool reply_is_lost = world_.has_faults() && world_.chance(0.02);
    const Micros way_there = world_.between(Micros(100), world_.chance(0.05) ? Micros(500'000) : Micros(10'000));
    const auto id = std::ranges::find(request.headers, "webhook-id", [](const auto& header) { return header.first; });
    world_.after(way_there,
                 [&endpoint = endpoint_, arrival = Arrival{id->second, std::move(request.body), !is_refused}] {
                   endpoint.arrivals_.push_back(arrival);
                 });
    running_[tag] = {
        world_.now() + way_there + world_.between(Micros(1), Micros(5'000)),
        reply_is_lost ? base::HttpReply{.failure = "connection reset"} : base::HttpReply{is_refused ? 500 : 200}};
    return {};
  }

  void cancel(Tag tag) override { running_.erase(tag); }

  base::Result<std::vector<std::pair<Tag, base::HttpReply>>> advance() override {
    if (!running_.empty() && world_.chance(0.3)) WT_TRY(world_.travel());
    std::vector<std::pair<Tag, base::HttpReply>> ended;
    for (const auto& [tag, reply] : running_) {
      if (reply.first <= world_.now()) ended.emplace_back(tag, reply.second);
    }
    for (const auto& [tag, reply] : ended) running_.erase(tag);
    return ended;
  }

  [[nodiscard]] base::Wait next_wait(base::Instant until) const override {
    for (const auto& [tag, reply] : running_) until = std::min(until, reply.first);
    return {until};
  }

  base::Result<> wait(base::Instant until) override {
    world_.block(next_wait(until).until, [this] { return is_woken_; });
    is_woken_ = false;
    return {};
  }

  void wake() override { is_woken_ = true; }

 private:
  ModelEndpoint& endpoint_;
  World& world_;
  std::map<Tag, std::pair<base::Instant, base::HttpReply>> running_;  ///< Each with its reply, and when that comes.
  bool is_woken_ = false;
};

std::unique_ptr<base::HttpRequests> ModelEndpoint::connect() { return std::make_unique<Requests>(*this); }

}  // namespace sim::pipeline
