#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <span>
#include <vector>

#include "base/text/text.h"
#include "tests/sim/scenario.h"

namespace {

constexpr std::string_view kUsage =
    "usage: simulate [--trace] [--twice] [--expect TEXT] SEED|FIRST-LAST...\n"
    "  --trace        print the faults, what changes, and the nodes' logs\n"
    "  --twice        run each seed again, and fail if the runs differ\n"
    "  --expect TEXT  succeed at the first violation that has this text, and fail if there is none\n";

struct Arguments {
  bool traces = false;
  bool twice = false;
  std::optional<std::string> expected;
  std::vector<uint64_t> seeds;
};

std::optional<Arguments> parse(std::span<char*> words) {
  Arguments arguments;
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word == "--trace") {
      arguments.traces = true;
    } else if (word == "--twice") {
      arguments.twice = true;
    } else if (word == "--expect" && i + 1 < words.size()) {
      arguments.expected = words[++i];
    } else {
      const auto first = base::parse_number<uint64_t>(word.substr(0, word.find('-')));
      const auto last = base::parse_number<uint64_t>(word.substr(word.find('-') + 1));
      if (!first || !last) return std::nullopt;
      for (uint64_t seed = *first; seed <= *last; ++seed) arguments.seeds.push_back(seed);
    }
  }
  return arguments.seeds.empty() ? std::nullopt : std::optional(arguments);
}

/// Formatted before each run, since a signal handler may do little.
std::string crash_report;

void name_the_seed(int signal) {
  std::ignore = ::write(STDERR_FILENO, crash_report.data(), crash_report.size());
  ::_exit(128 + signal);
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<Arguments> arguments = parse({argv, static_cast<size_t>(argc)});
  if (!arguments) {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }
  ::setenv("WALTIDE_LOG", arguments->traces ? "info" : "critical", 1);
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, name_the_seed);

  sim::Tally tally;
  sim::Outcome total;
  size_t failures = 0;
  for (const uint64_t seed : arguments->seeds) {
    crash_report = fmt::format("seed {}: the simulator crashed\n", seed);
    sim::Outcome outcome = sim::run_scenario(seed, arguments->traces, tally);
    if (sim::Tally unused; arguments->twice && sim::run_scenario(seed, false, unused).events != outcome.events) {
      outcome.violation = "two runs of it differ";
    }
    total.events += outcome.events;
    total.simulated += outcome.simulated;
    if (outcome.violation.empty()) continue;
    ++failures;
    fmt::print("seed {}: at {:.3f} s, {}\n", seed, std::chrono::duration<double>(outcome.simulated).count(),
               outcome.violation);
    std::fflush(stdout);
    if (arguments->expected && outcome.violation.contains(*arguments->expected)) return 0;
  }
  for (const auto& [what, count] : tally) fmt::print("{:>10}  {}\n", count, what);
  fmt::print("{} seeds, {} failed: {} events in {:.1f} simulated hours and {} s of CPU\n", arguments->seeds.size(),
             failures, total.events, std::chrono::duration<double>(total.simulated).count() / 3600,
             std::clock() / CLOCKS_PER_SEC);
  return failures == 0 && !arguments->expected ? 0 : 1;
}
