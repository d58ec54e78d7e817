#include "tests/support/expect.h"

#include <cstdlib>
#include <random>
#include <thread>

#include "base/text/text.h"

namespace support {

bool eventually(const std::function<bool()>& condition, base::Millis timeout) {
  const base::Instant deadline = base::now() + timeout;
  for (base::Millis pause{2}; !condition(); pause = std::min(pause * 2, base::Millis(50))) {
    if (base::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

uint64_t test_seed() {
  const char* given = std::getenv("WALTIDE_SEED");
  const uint64_t seed = base::parse_number<uint64_t>(given == nullptr ? "" : given).value_or(std::random_device()());
  fmt::print("WALTIDE_SEED={}\n", seed);
  return seed;
}

}  // namespace support
