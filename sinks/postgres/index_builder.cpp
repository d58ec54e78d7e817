#include "sinks/postgres/index_builder.h"

#include <algorithm>

#include "base/postgres/advisory_lock.h"

namespace sinks::postgres {
namespace {

constexpr int kJobsOfEachKind = 3;

// A server that can tell stops building once we are gone.
constexpr const char* kWatchConnection =
    "select set_config(name, '1s', false) from pg_settings where name = 'client_connection_check_interval'";

// It waits for a migration that is giving the build up.
constexpr const char* kWantedQuery = R"(
  select exists (select from pg_index join pg_class c on c.oid = indexrelid
                 where indrelid = to_regclass(place) and relname = name and indisvalid)
  from waltide.extras where place = $1 and item = $2 and state = 'building' for share)";

/// A job's connection holds this lock.
std::string lock_name(const std::string& place, const std::string& item) {
  return fmt::format("builder of {} {}", place, item);
}

/// False if there is nothing to do, since an earlier attempt has built the index.
base::Result<bool> begin_job(base::pg::Connection& connection, const IndexBuilder::Job& job) {
  WT_TRY(connection.run(kWatchConnection));
  WT_TRY(base::pg::take_over_lock(connection, lock_name(job.place, job.item), true));
  WT_ASSIGN(const base::pg::Rows wanted, connection.run(kWantedQuery, {job.place, job.item}));
  if (wanted.empty()) return base::transient("its table is being altered");
  return !wanted.flag(0, 0);
}

base::Result<> build_index(base::pg::Connection& connection, const IndexBuilder::Job& job) {
  WT_TRY(connection.run(job.drop));
  const base::Result<base::pg::Rows> created = connection.run(job.create);
  if (created) return {};
  if (job.remove_duplicates.empty() || connection.sqlstate() != "23505") return base::Failure(created.error());
  WT_TRY(connection.run(fmt::format("{}; {}", job.remove_duplicates, job.create)));
  return {};
}

IndexBuilder::Outcome run_job(const std::string& url, const IndexBuilder::Job& job, const std::stop_token& stop) {
  base::Result<base::pg::Connection> connection = base::pg::Connection::open(url, stop);
  if (!connection) return {false, base::Failure(connection.error())};
  const base::Result<bool> is_needed = begin_job(*connection, job);
  if (!is_needed) return {true, base::Failure(is_needed.error())};
  if (!*is_needed) return {true};
  IndexBuilder::Outcome outcome{true, build_index(*connection, job), connection->sqlstate()};
  // An invalid unique index would go on rejecting rows.
  if (!outcome.result && !outcome.sqlstate.empty() && !connection->run(job.drop)) outcome.sqlstate.clear();
  return outcome;
}

}  // namespace

IndexBuilder::~IndexBuilder() {
  for (const Running& running : running_) running.stop.request_stop();
}

bool IndexBuilder::has_room(bool blocks_writes) const {
  return std::ranges::count(running_, blocks_writes, [](const Running& each) { return each.job.blocks_writes; }) <
         kJobsOfEachKind;
}

void IndexBuilder::start(Job job) {
  Running& running = running_.emplace_back(Running{std::move(job)});
  running.outcome =
      base::Async<Outcome>::start([this, &running] { return run_job(url_, running.job, running.stop.get_token()); });
}

bool IndexBuilder::is_building(const std::string& place) const {
  return std::ranges::any_of(running_, [&](const Running& each) { return each.job.place == place; });
}

bool IndexBuilder::is_building(const std::string& place, const std::string& item) const {
  return std::ranges::any_of(running_,
                             [&](const Running& each) { return each.job.place == place && each.job.item == item; });
}

bool IndexBuilder::has_finished() const {
  return std::ranges::any_of(running_, [](const Running& each) { return each.outcome.is_ready(); });
}

std::vector<std::pair<IndexBuilder::Job, IndexBuilder::Outcome>> IndexBuilder::take_finished() {
  std::vector<std::pair<Job, Outcome>> finished;
  std::erase_if(running_, [&](const Running& each) {
    if (!each.outcome.is_ready()) return false;
    finished.emplace_back(each.job, each.outcome.get());
    return true;
  });
  return finished;
}

base::Result<> IndexBuilder::end_job(base::pg::Connection& connection, const std::string& place,
                                     const std::string& item) {
  return base::pg::end_lock_holder(connection, lock_name(place, item));
}

void IndexBuilder::cancel(const std::string& place) {
  for (const Running& running : running_) {
    if (running.job.place == place) running.stop.request_stop();
  }
  std::erase_if(running_, [&](const Running& each) { return each.job.place == place; });
}

}  // namespace sinks::postgres
