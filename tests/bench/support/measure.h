#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "base/postgres/scratch_postgres.h"
#include "base/tasks/process.h"

/// What the benchmark drivers share.
namespace bench {

inline constexpr base::Seconds kWaitTimeout{900};

/// A driver's arguments: `--rounds N` and the like, and the names of the parts to run.
class Arguments {
 public:
  /// Throws the usage if one is not among `numbers`, which has their defaults, or `parts`.
  Arguments(int argc, char** argv, std::map<std::string, int64_t> numbers, const std::set<std::string>& parts);

  [[nodiscard]] int64_t operator[](const std::string& flag) const { return numbers_.at(flag); }
  [[nodiscard]] bool has(const std::string& part) const { return named_.contains(part); }
  /// True of every part of `among` if none of them was named.
  [[nodiscard]] bool picks(const std::string& part, const std::set<std::string>& among) const;

 private:
  std::map<std::string, int64_t> numbers_;
  std::set<std::string> named_;
};

/// Of processes that are running.
double cpu_seconds(std::span<const pid_t> processes);
/// Of the process's threads that are still there.
double busiest_thread_seconds(pid_t process);
/// Of a PostgreSQL server and all its processes, ended or not.
double server_cpu_seconds(const base::ScratchPostgres& server);
/// A line of /proc/PID/status, summed: VmHWM for the peak of resident memory, VmRSS for the present.
double memory_mb(std::span<const pid_t> processes, std::string_view field = "VmHWM");

double seconds_since(base::Instant start);
void await(const std::string& what, const std::function<bool()>& done);
void run_to_success(const base::Command& command, std::string_view input = {});

/// With fsync on, and room for a backlog.
std::unique_ptr<base::ScratchPostgres> start_server();

/// A Markdown table whose cells are the median and the range of what was added to them.
class Table {
 public:
  struct Column {
    std::string title;
    int decimals = 0;
  };

  Table(std::string corner, std::vector<Column> columns) : corner_(std::move(corner)), columns_(std::move(columns)) {}

  /// One figure for each column, or NaN where there is none. It also goes to standard error at once.
  void add(const std::string& row, const std::vector<double>& figures);
  void print() const;

 private:
  std::string corner_;
  std::vector<Column> columns_;
  std::vector<std::pair<std::string, std::vector<std::vector<double>>>> rows_;
};

}  // namespace bench
