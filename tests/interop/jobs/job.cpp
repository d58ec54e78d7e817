#include "tests/interop/jobs/job.h"

#include <algorithm>
#include <thread>

#include "base/files/whole_file.h"
#include "base/text/text.h"

namespace interop {

using support::must;

Job::Job(const Words& command, const Words& environment)
    : program_(command.at(0)),
      folder_(must(base::TempDir::create("waltide-job"))),
      process_(
          must(base::Process::start({command, environment, {}, folder_.path() / "out", folder_.path() / "errors"}))) {}

Job::~Job() {
  if (!testing::Test::HasFailure() && std::uncaught_exceptions() == 0 && std::getenv("WALTIDE_LOG") == nullptr) return;
  for (const auto& [file, most] : {std::pair("out", 1000UZ), std::pair("errors", 20'000UZ)}) {
    const std::string text = base::read_file(folder_.path() / file).value_or("");
    fmt::print("--- {} of {}\n{}\n", file, program_, text.substr(text.size() - std::min(text.size(), most)));
  }
}

Words Job::lines() const {
  std::string text = base::read_file(folder_.path() / "out").value_or("");
  text.resize(text.rfind('\n') + 1);
  Words lines;
  for (const std::string_view line : base::split(text, '\n')) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

size_t Job::count(const std::string& line) const { return std::ranges::count(lines(), line); }

void Job::await(const std::string& what, const std::function<bool()>& condition) {
  // A look may read all that a job has printed, so it is not repeated as often as others are.
  for (const base::Instant deadline = base::now() + kJobTimeout; !condition();) {
    if (const std::optional<int> status = wait({})) {
      throw std::runtime_error(fmt::format("{} ended with status {} before {}", program_, *status, what));
    }
    if (base::now() > deadline) throw std::runtime_error("waited in vain for " + what);
    std::this_thread::sleep_for(base::Millis(200));
  }
}

void kill_each_node(rig::LocalCluster& cluster, const std::function<void()>& restart,
                    const std::function<void()>& await_progress) {
  for (rig::Node& node : cluster.nodes) {
    node.end(SIGKILL);
    cluster.await("the node to be missed",
                  [&](const base::Json& view) { return rig::entry_of(view, node.id)["state"].text() != "live"; });
    await_progress();
    restart();
    cluster.await_rest();
    await_progress();
  }
}

}  // namespace interop
