#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace controller {
class Controller;
}

namespace broker {

/// Hands out producer ids from blocks reserved in the metadata log, so that no restart repeats one.
class ProducerIds {
 public:
  explicit ProducerIds(controller::Controller& controller) : controller_(controller) {}

  /// Calls `done`, perhaps at once, with an id, or with nothing if no block can be reserved.
  void next(const std::function<void(std::optional<int64_t>)>& done);

 private:
  controller::Controller& controller_;
  int64_t next_ = 0;
  int64_t end_ = 0;
};

}  // namespace broker
