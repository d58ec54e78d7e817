#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

namespace broker {

class ControllerLink;

/// Hands out producer ids from blocks reserved in the metadata log, so that no restart and no other broker repeats one.
class ProducerIds {
 public:
  using Done = std::function<void(std::optional<int64_t>)>;

  explicit ProducerIds(ControllerLink& link) : link_(link) {}

  /// Calls `done`, perhaps at once, with an id, or with nothing if no block can be reserved.
  void next(Done done);
  /// Reserves a block ahead of need, so that producers can start while the controllers have no majority.
  void reserve_ahead();

 private:
  void serve();

  ControllerLink& link_;
  std::deque<Done> waiting_;
  bool reserving_ = false;
  int64_t next_ = 0;
  int64_t end_ = 0;
};

}  // namespace broker
