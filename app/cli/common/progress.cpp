#include "app/cli/common/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/logging/log.h"
#include "base/tasks/worker.h"
#include "base/text/text.h"

namespace app {
namespace {

constexpr uint64_t kBarWidth = 20;
constexpr base::Millis kDrawInterval{500};
constexpr base::Millis kLogInterval{5000};

std::string time_text(int64_t seconds) {
  if (seconds < 100) return fmt::format("{} s", seconds);
  const int64_t minutes = (seconds + 30) / 60;
  return minutes < 100 ? fmt::format("{} min", minutes) : fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

std::string summary(const ClusterStatus& status, bool drawn) {
  std::vector<std::string> phrases;
  for (const SourceEntry& source : status.sources) {
    const connectors::SourceStatus& details = source.details();
    if (!details.copy) continue;
    const std::string_view doing = details.copies.empty() || source.is_paused || source.worker.error
                                       ? source.state_name()
                                       : connectors::activity_name(details.copies.front().activity);
    phrases.push_back(fmt::format("{} {} {}", doing, source.name, copy_text(*details.copy, drawn)));
  }
  if (!phrases.empty()) return base::join(phrases, "; ");
  for (const SinkEntry& sink : status.sinks) {
    std::string state(sink.state_name());
    if (!sink.is_paused && sink.worker.state <= base::WorkerState::kCopying && sink.lag_events && sink.lag_seconds) {
      state = *sink.lag_events == 0 ? "caught up"
                                    : fmt::format("{} events and {} s behind", *sink.lag_events, *sink.lag_seconds);
    }
    phrases.push_back(fmt::format("{} is {}", sink.name, state));
  }
  return base::join(phrases, "; ");
}

}  // namespace

std::string progress_bar(uint64_t done, uint64_t total) {
  const uint64_t percent = total == 0 ? 0 : std::min(done, total) * 100 / total;
  return fmt::format("[{:-<{}}] {:>3}%", std::string(percent * kBarWidth / 100, '#'), kBarWidth, percent);
}

std::string copy_text(const connectors::CopyTotals& copy, bool drawn) {
  return fmt::format("{}{} of about {} rows{}", drawn ? progress_bar(copy.rows, copy.rows_expected) + " " : "",
                     copy.rows, copy.rows_expected,
                     copy.seconds_left ? fmt::format(", {} left", time_text(*copy.seconds_left)) : "");
}

ProgressLine::ProgressLine() : visible_(::isatty(STDERR_FILENO) != 0) {}

void ProgressLine::show(std::string text) const {
  if (!visible_) return;
  // A line that wraps could not be erased.
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 4) text = base::abbreviate(text, size.ws_col - 4);
  base::set_log_footer(std::move(text));
}

void show_progress(const std::function<ClusterStatus()>& status, bool logs, const std::stop_token& stop) {
  const ProgressLine line;
  if (!line.is_visible() && !logs) return base::sleep_until_stopped(stop);
  for (std::string last; base::sleep_for(stop, line.is_visible() ? kDrawInterval : kLogInterval);) {
    const std::string text = summary(status(), line.is_visible());
    if (std::exchange(last, text) == text) continue;
    line.is_visible() ? line.show(text) : base::log_info("{}", text);
  }
}

}  // namespace app
