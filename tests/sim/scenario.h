#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

namespace sim {

using Micros = std::chrono::microseconds;
/// How often each kind of thing has happened.
using Tally = std::map<std::string, uint64_t>;

struct Outcome {
  std::string violation;  ///< Empty if every promise was kept.
  uint64_t events = 0;
  Micros simulated{};
};

/// Builds a system that the seed chooses, works it under faults, ends the faults, and checks that it comes to rest with
/// nothing lost. What happened is added to `tally`. The program `simulate` has the broker's scenario.cpp, and
/// `simulate_pipeline` the one in pipeline/.
Outcome run_scenario(uint64_t seed, bool traces, Tally& tally);

}  // namespace sim
