#pragma once

#include <map>
#include <span>

#include "sinks/hook/lookup/query.h"
#include "sinks/hook/lookup/request.h"
#include "sinks/hook/lookup/visibility.h"

namespace sinks::hook {

/// Runs a hook's lookups for batches of events. It connects when it is first used, and again after a failure. For one
/// thread at a time. With the BoundHook of render/, an event goes this way:
///
///   plan = BoundHook::make(options, table);
///   if (plan.filter.decide(change) == Decision::kSkip) ...      // It needs no query.
///   request = plan.lookup_request(options, change, CommitPoint::of_change(record.value(), position.lsn));
///   outcomes = runner.run(requests);
///   plan = BoundHook::make(options, table, shapes_of(*outcome));  // Keep it for the same table and shapes.
///   change.lookups = &*outcome;                                   // Then decide again, and render.
///   body = with_lookups(record.value(), *outcome);
class LookupRunner {
 public:
  /// `settings` and `log` must outlive it. `log` is as for FindHiddenTables. Every wait ends soon after `stop`.
  LookupRunner(const LookupSettings& settings, const stream::Client* log, std::stop_token stop)
      : settings_(settings), log_(log), stop_(std::move(stop)) {}

  /// Blocks until each database shows the events' transactions, and then asks it about all of them at once. Gives an
  /// outcome for each request. The whole call fails if a database is down, behind or slow, or if a query is wrong or
  /// could read hidden data. Show that error, and call again after a pause, with the same requests.
  base::Result<std::vector<LookupOutcome>> run(std::span<const LookupRequest* const> requests);

  struct Trial {
    base::Result<std::shared_ptr<const rules::LookupShape>> shape;
    bool follows_source = true;  ///< As in CommitWaiter.
  };
  /// Runs one of the lookups for no event, with parameters of these types.
  Trial try_out(const Lookup& lookup, const std::vector<std::string>& types);

 private:
  struct Database {
    CommitWaiter waiter;
    std::optional<base::pg::Connection> connection;
  };
  using Work = std::function<base::Result<>(base::pg::Connection&, CommitWaiter&)>;

  /// Does `work` in a read-only transaction on the lookup's database.
  base::Result<> in_transaction(const Lookup& lookup, const Work& work);
  base::Result<> begin(const Lookup& lookup, std::optional<base::pg::Connection>& connection);
  LookupQuery& query_for(const Lookup& lookup, const std::vector<std::string>& types);
  /// An answer for each of `batch`, whose values have those types.
  base::Result<std::vector<LookupQuery::Found>> ask(base::pg::Connection& connection, const Lookup& lookup,
                                                    std::vector<std::string> types,
                                                    std::span<const LookupQuery::Values* const> batch, bool is_plain);
  /// Adds the results of the lookup at `place` to the outcomes.
  base::Result<> add_results(base::pg::Connection& connection, size_t place,
                             std::span<const LookupRequest* const> requests, std::span<LookupOutcome> outcomes);

  const LookupSettings& settings_;
  const stream::Client* log_;
  std::stop_token stop_;
  std::map<std::string, Database> databases_;                                        ///< By URL.
  std::map<std::pair<std::string, std::vector<std::string>>, LookupQuery> queries_;  ///< By name and types.
};

}  // namespace sinks::hook
