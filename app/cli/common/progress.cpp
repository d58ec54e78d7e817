#include "app/cli/common/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/logging/log.h"
#include "base/tasks/worker.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;

constexpr uint64_t kBarWidth = 20;
constexpr base::Millis kDrawInterval{500};
constexpr base::Millis kLogInterval{5000};

std::string time_text(int64_t seconds) {
  if (seconds < 100) return fmt::format("{} s", seconds);
  const int64_t minutes = (seconds + 30) / 60;
  return minutes < 100 ? fmt::format("{} min", minutes) : fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

std::string summary(const Json& status, bool drawn) {
  std::vector<std::string> parts;
  for (const Json& source : status["sources"].items()) {
    if (!source["copy"].is_null())
      parts.push_back(fmt::format("copying {} {}", source["name"].text(), copy_text(source["copy"], drawn)));
  }
  if (!parts.empty()) return base::join(parts, "; ");
  for (const Json& sink : status["sinks"].items()) {
    const std::string& state = sink["state"].text();
    const bool measured = (state == "streaming" || state == "copying") && !sink["lag_events"].is_null();
    const std::string lag =
        sink["lag_events"].integer() == 0
            ? "caught up"
            : fmt::format("{} events and {} s behind", sink["lag_events"].text(), sink["lag_seconds"].text());
    parts.push_back(fmt::format("{} is {}", sink["name"].text(), measured ? lag : state));
  }
  return base::join(parts, "; ");
}

}  // namespace

std::string progress_bar(uint64_t done, uint64_t total) {
  const uint64_t percent = total == 0 ? 0 : std::min(done, total) * 100 / total;
  return fmt::format("[{:-<{}}] {:>3}%", std::string(percent * kBarWidth / 100, '#'), kBarWidth, percent);
}

std::string copy_text(const Json& copy, bool drawn) {
  const uint64_t rows = copy["rows"].unsigned_integer();
  const uint64_t expected = copy["rows_expected"].unsigned_integer();
  return fmt::format(
      "{}{} of about {} rows{}", drawn ? progress_bar(rows, expected) + " " : "", rows, expected,
      copy["seconds_left"].is_null() ? "" : fmt::format(", {} left", time_text(copy["seconds_left"].integer())));
}

ProgressLine::ProgressLine() : visible_(::isatty(STDERR_FILENO) != 0) {}

void ProgressLine::show(std::string text) const {
  if (!visible_) return;
  // A line that wraps could not be erased.
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 4) text = base::abbreviate(text, size.ws_col - 4);
  base::set_log_footer(std::move(text));
}

void show_progress(const std::function<Json()>& status, bool logs, const std::stop_token& stop) {
  const ProgressLine line;
  if (!line.is_visible() && !logs) return base::sleep_until_stopped(stop);
  for (std::string last; base::sleep_for(stop, line.is_visible() ? kDrawInterval : kLogInterval);) {
    const std::string text = summary(status(), line.is_visible());
    if (std::exchange(last, text) == text) continue;
    line.is_visible() ? line.show(text) : base::log_info("{}", text);
  }
}

}  // namespace app
