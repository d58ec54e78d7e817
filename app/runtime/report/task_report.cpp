#include "app/runtime/report/task_report.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "connectors/source_status.h"

namespace app {
namespace {

std::vector<base::TableStatus> worst_tables(std::span<const base::WorkerStatus> statuses) {
  const auto rank = [](const base::TableStatus& table) { return std::pair(table.error.has_value(), table.state); };
  // A sink with two sources can have two tables of one name.
  std::map<std::pair<std::string, int>, const base::TableStatus*> worst;
  for (const base::WorkerStatus& status : statuses) {
    if (status.standby) continue;
    std::map<std::string, int> seen;
    for (const base::TableStatus& table : status.tables) {
      const base::TableStatus*& known = worst[{table.name, seen[table.name]++}];
      if (known == nullptr || rank(table) > rank(*known)) known = &table;
    }
  }
  std::vector<base::TableStatus> tables;
  tables.reserve(worst.size());
  for (const auto& [name, table] : worst) tables.push_back(*table);
  return tables;
}

}  // namespace

bool is_healthier(const base::WorkerStatus& first, const base::WorkerStatus& second) {
  const auto rank = [](const base::WorkerStatus& status) {
    return std::tuple(status.error.has_value(), !status.standby, status.state);
  };
  return rank(first) < rank(second);
}

base::WorkerStatus worst_of(std::span<const base::WorkerStatus> statuses) {
  const base::WorkerStatus& chosen = *std::ranges::max_element(statuses, is_healthier);
  base::WorkerStatus worst = chosen;
  if (statuses.size() == 1) return worst;
  worst.tables = worst_tables(statuses);
  for (const base::WorkerStatus& other : statuses) {
    if (worst.delays.empty()) worst.delays = other.delays;
    if (&other == &chosen || !worst.details || !other.details) continue;
    if (auto sum = worst.details->plus(*other.details)) worst.details = std::move(sum);
  }
  return worst;
}

void drop_stale_source_stats(base::WorkerStatus& status) {
  status.update_details<connectors::SourceStatus>([&](connectors::SourceStatus& source) {
    if (!status.error && !status.standby) return;
    source.lag_seconds.reset();
    source.topic_rates.clear();
  });
}

}  // namespace app
