#include "tests/bench/support/measure.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <sstream>
#include <thread>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/expect.h"

namespace bench {
namespace {

using support::must;

std::string figure_text(double value, int decimals) {
  if (decimals > 0) return fmt::format("{:.{}f}", value, decimals);
  // Three digits are more than the machine's noise allows.
  const double unit = std::pow(10, std::max(std::floor(std::log10(std::max(value, 1.0))) - 2, 0.0));
  std::string text = fmt::format("{:.0f}", std::round(value / unit) * unit);
  for (ptrdiff_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string summary(std::vector<double> values, int decimals) {
  if (values.empty()) return "";
  std::ranges::sort(values);
  std::string median = figure_text((values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2, decimals);
  if (values.size() == 1) return median;
  return fmt::format("{} ({} to {})", median, figure_text(values.front(), decimals),
                     figure_text(values.back(), decimals));
}

}  // namespace

Arguments::Arguments(int argc, char** argv, std::map<std::string, int64_t> numbers, const std::set<std::string>& parts)
    : numbers_(std::move(numbers)) {
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (parts.contains(word)) {
      named_.insert(word);
    } else if (const int64_t value = i + 1 < argc ? base::parse_number<int64_t>(argv[i + 1]).value_or(0) : 0;
               numbers_.contains(word) && value > 0) {
      numbers_[word] = value;
      ++i;
    } else {
      std::string usage = "this benchmark takes";
      for (const auto& [flag, number] : numbers_) usage += fmt::format(" [{} N]", flag);
      for (const std::string& part : parts) usage += fmt::format(" [{}]", part);
      throw std::runtime_error(usage);
    }
  }
}

bool Arguments::picks(const std::string& part, const std::set<std::string>& among) const {
  return has(part) || std::ranges::none_of(among, [&](const std::string& other) { return has(other); });
}

double cpu_seconds(std::span<const pid_t> processes) {
  double total = 0;
  for (const pid_t pid : processes) {
    clockid_t clock = 0;
    timespec used{};
    if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &used) != 0) {
      throw std::runtime_error(fmt::format("process {} has ended", pid));
    }
    total += static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
  }
  return total;
}

namespace {

/// The CPU time in a file /proc/.../stat. Zero if its process has ended.
double seconds_in_stat(const std::filesystem::path& path, bool with_ended_children) {
  constexpr size_t kUserTime = 11;
  const std::string text = base::read_file(path).value_or("");
  if (text.empty()) return 0;
  const std::vector<std::string_view> fields = base::split(std::string_view(text).substr(text.rfind(')') + 2), ' ');
  double ticks = 0;
  for (size_t at = kUserTime; at < kUserTime + (with_ended_children ? 4 : 2); ++at)
    ticks += base::parse_number<double>(fields.at(at)).value_or(0);
  return ticks / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

}  // namespace

double busiest_thread_seconds(pid_t process) {
  double most = 0;
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process)))
    most = std::max(most, seconds_in_stat(thread.path() / "stat", false));
  return most;
}

double server_cpu_seconds(const base::ScratchPostgres& server) {
  const std::string pid_file = must(base::read_file(std::filesystem::path(server.data_folder()) / "postmaster.pid"));
  const std::string_view pid = base::split(pid_file, '\n').at(0);
  double total = seconds_in_stat(fmt::format("/proc/{}/stat", pid), true);
  const std::string children = must(base::read_file(fmt::format("/proc/{0}/task/{0}/children", pid)));
  // A tick is too coarse for a process that is nearly idle.
  for (const std::string_view child : base::split(base::trim(children), ' ')) {
    const std::string times = base::read_file(fmt::format("/proc/{}/schedstat", child)).value_or("0");
    total += base::parse_number<double>(base::split(times, ' ').at(0)).value_or(0) / 1e9;
  }
  return total;
}

double memory_mb(std::span<const pid_t> processes, std::string_view field) {
  double total = 0;
  for (const pid_t pid : processes) {
    const std::string status = must(base::read_file(fmt::format("/proc/{}/status", pid)));
    double kilobytes = 0;
    std::istringstream(status.substr(status.find(field) + field.size() + 1)) >> kilobytes;
    total += kilobytes / 1024;
  }
  return total;
}

double seconds_since(base::Instant start) { return std::chrono::duration<double>(base::now() - start).count(); }

void await(const std::string& what, const std::function<bool()>& done) {
  const base::Instant deadline = base::now() + kWaitTimeout;
  while (!done()) {
    if (base::now() > deadline) throw std::runtime_error("gave up waiting for " + what);
    std::this_thread::sleep_for(base::Millis(10));
  }
}

void run_to_success(const base::Command& command, std::string_view input) {
  const base::Finished done = must(base::run_command(command, input, kWaitTimeout));
  if (done.status != 0) throw std::runtime_error(command.arguments[0] + " failed: " + done.errors);
}

std::unique_ptr<base::ScratchPostgres> start_server() {
  return must(
      base::ScratchPostgres::start({"shared_buffers=512MB", "max_wal_size=4GB", "wal_retrieve_retry_interval=100ms"}));
}

void Table::add(const std::string& row, const std::vector<double>& figures) {
  auto found = std::ranges::find_if(rows_, [&](const auto& each) { return each.first == row; });
  if (found == rows_.end()) found = rows_.emplace(found, row, columns_.size());
  std::string line = row + ":";
  for (size_t column = 0; column < columns_.size(); ++column) {
    if (std::isnan(figures.at(column))) continue;
    found->second[column].push_back(figures[column]);
    line += fmt::format("  {} {}", columns_[column].title, figure_text(figures[column], columns_[column].decimals));
  }
  fmt::print(stderr, "{}\n", line);
}

void Table::print() const {
  if (rows_.empty()) return;
  std::string text = "| " + corner_ + " |";
  for (const Column& column : columns_) text += " " + column.title + " |";
  text += "\n|---|";
  for (size_t column = 0; column < columns_.size(); ++column) text += "---|";
  for (const auto& [name, cells] : rows_) {
    text += "\n| " + name + " |";
    for (size_t column = 0; column < columns_.size(); ++column)
      text += " " + summary(cells[column], columns_[column].decimals) + " |";
  }
  fmt::print("{}\n\n", text);
  std::fflush(stdout);
}

}  // namespace bench
