#include <fmt/format.h>

#include <map>

#include "base/text/text.h"
#include "tests/bench/cluster/benchmarks.h"
#include "tests/cluster_rig/chaos.h"
#include "tests/support/expect.h"

namespace {

constexpr const char* kUsage =
    "usage: scripts/bench cluster failover [--rounds N] | load [--seconds N] | partitions [--partitions N] |\n"
    "                             simulated [--brokers N] [--partitions N] | chaos [--faults N]";

void chaos(const bench::Size& size) {
  fmt::print("{}\n", rig::run_chaos(support::test_seed(), static_cast<int>(size.faults)));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string_view, void (*)(const bench::Size&)> benchmarks = {{"failover", bench::failover},
                                                                               {"load", bench::load},
                                                                               {"partitions", bench::partitions},
                                                                               {"simulated", bench::simulated},
                                                                               {"chaos", chaos}};
  bench::Size size;
  const std::map<std::string_view, int64_t*> flags = {{"--rounds", &size.rounds},
                                                      {"--seconds", &size.seconds},
                                                      {"--partitions", &size.partitions},
                                                      {"--brokers", &size.brokers},
                                                      {"--faults", &size.faults}};
  if (argc % 2 == 1 || !benchmarks.contains(argv[1])) throw std::runtime_error(kUsage);
  for (int i = 2; i < argc; i += 2) {
    const int64_t value = base::parse_number<int64_t>(argv[i + 1]).value_or(0);
    if (!flags.contains(argv[i]) || value < 1) throw std::runtime_error(kUsage);
    *flags.at(argv[i]) = value;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  benchmarks.at(argv[1])(size);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
