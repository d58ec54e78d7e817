#pragma once

#include "base/net/http_client.h"
#include "tests/sim/pipeline/world.h"

namespace sim::pipeline {

/// A webhook's endpoint, which takes its time, and while there are faults refuses some requests and loses the replies
/// to others.
class ModelEndpoint {
 public:
  struct Arrival {
    std::string id;
    std::string body;
    bool is_accepted = false;
  };

  explicit ModelEndpoint(World& world) : world_(world) {}

  std::unique_ptr<base::HttpRequests> connect();

  [[nodiscard]] const std::vector<Arrival>& arrivals() const { return arrivals_; }

 private:
  class Requests;

  World& world_;
  std::vector<Arrival> arrivals_;
};

}  // namespace sim::pipeline
