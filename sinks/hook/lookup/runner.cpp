#include "sinks/hook/lookup/runner.h"

#include <algorithm>
#include <ranges>

namespace sinks::hook {
namespace {

/// How much longer than its timeout the server may take to say that a statement has timed out.
constexpr base::Seconds kTimeoutGrace{5};

/// The types that a plain record's field has without a cast. Its text and numbers take the type of their place.
bool is_records_own(const std::string& type) { return type == "boolean" || type == "jsonb" || type == "json"; }

}  // namespace

base::Result<> LookupRunner::begin(const Lookup& lookup, std::optional<base::pg::Connection>& connection) {
  if (!connection) {
    WT_ASSIGN(connection, base::pg::Connection::open(lookup.url, stop_, base::pg::Connection::Mode::kReadOnly));
  }
  connection->set_statement_timeout(lookup.timeout + kTimeoutGrace);
  // Names and money mean what they do to the role in any other client.
  const base::Result<base::pg::Rows> begun = connection->begin_read_only(fmt::format(
      "set local search_path to default; set local lc_monetary to default; set local statement_timeout = {}",
      lookup.timeout.count()));
  if (begun) return {};
  connection.reset();
  return base::Failure(begun.error());
}

base::Result<> LookupRunner::in_transaction(const Lookup& lookup, const Work& work) {
  if (!databases_.contains(lookup.url))
    databases_.emplace(lookup.url, Database{CommitWaiter(lookup.url, settings_.source_urls, stop_)});
  auto& [waiter, connection] = databases_.at(lookup.url);
  const bool was_open = connection.has_value();
  base::Result<> outcome = begin(lookup, connection);
  // A server or a pooler may have closed the connection while it was idle.
  if (!outcome && was_open) outcome = begin(lookup, connection);
  if (outcome) outcome = work(*connection, waiter);
  if (connection && !connection->run("rollback")) connection.reset();
  if (!outcome) return base::within(outcome.error(), "{}", lookup.label());
  return {};
}

LookupQuery& LookupRunner::query_for(const Lookup& lookup, const std::vector<std::string>& types) {
  const MaskGuard guard(lookup.unmasked ? std::span<const SourceSummary>() : settings_.hiding_sources, log_);
  return queries_.try_emplace({lookup.name, types}, lookup, types, guard).first->second;
}

base::Result<std::vector<LookupQuery::Found>> LookupRunner::ask(base::pg::Connection& connection, const Lookup& lookup,
                                                                std::vector<std::string> types,
                                                                std::span<const LookupQuery::Values* const> batch,
                                                                bool is_plain) {
  LookupQuery& query = query_for(lookup, types);
  const bool may_be_mistyped = is_plain && std::ranges::any_of(types, is_records_own);
  if (may_be_mistyped) WT_TRY(connection.run("savepoint typed_query"));
  const base::Result<> prepared = query.prepare(connection);
  if (prepared) return query.run(connection, batch);
  if (!may_be_mistyped || prepared.error().kind == base::ErrorKind::kTransient) return base::Failure(prepared.error());
  // If the query would do with other values than booleans and JSON, the fault is in these records.
  WT_TRY(connection.run("rollback to typed_query"));
  std::ranges::replace_if(types, is_records_own, "");
  WT_TRY(query_for(lookup, types).prepare(connection));
  const LookupQuery::Found refusal =
      base::fail("{}", prepared.error().message).fix("a field of the record has another type than the query expects");
  return std::vector(batch.size(), refusal);
}

base::Result<> LookupRunner::add_results(base::pg::Connection& connection, size_t place,
                                         std::span<const LookupRequest* const> requests,
                                         std::span<LookupOutcome> outcomes) {
  const Lookup& lookup = settings_.queries[place];
  std::map<std::vector<std::string>, std::map<LookupQuery::Values, std::vector<size_t>>> events_by_arguments;
  for (size_t event = 0; event < requests.size(); ++event) {
    const auto& [types, values] = requests[event]->arguments.at(place);
    if (outcomes[event]) events_by_arguments[types][values].push_back(event);
  }
  for (const auto& [types, events_by_values] : events_by_arguments) {
    std::vector<const LookupQuery::Values*> batch;
    for (const LookupQuery::Values& values : std::views::keys(events_by_values)) batch.push_back(&values);
    const bool is_plain = requests[events_by_values.begin()->second.front()]->is_plain;
    WT_ASSIGN(const std::vector<LookupQuery::Found> answers, ask(connection, lookup, types, batch, is_plain));
    auto answer = answers.begin();
    for (const std::vector<size_t>& events : std::views::values(events_by_values)) {
      const LookupQuery::Found& found = *answer++;
      for (const size_t event : events) {
        if (found) outcomes[event]->push_back(*found);
        if (!found) outcomes[event] = base::within(found.error(), "{}", lookup.label());
      }
    }
  }
  return {};
}

base::Result<std::vector<LookupOutcome>> LookupRunner::run(std::span<const LookupRequest* const> requests) {
  std::vector<LookupOutcome> outcomes(requests.size());
  std::vector<CommitPoint> commits(requests.size());
  std::ranges::transform(requests, commits.begin(), &LookupRequest::commit);
  for (size_t place = 0; place < settings_.queries.size() && !requests.empty(); ++place) {
    const Lookup& lookup = settings_.queries[place];
    const auto ask = [&](base::pg::Connection& connection, CommitWaiter& waiter) -> base::Result<> {
      WT_TRY(waiter.await(connection, commits, lookup.timeout));
      return add_results(connection, place, requests, outcomes);
    };
    WT_TRY(in_transaction(lookup, ask));
  }
  return outcomes;
}

LookupRunner::Trial LookupRunner::try_out(const Lookup& lookup, const std::vector<std::string>& types) {
  Trial trial;
  LookupQuery& query = query_for(lookup, types);
  const base::Result<> tried =
      in_transaction(lookup, [&](base::pg::Connection& connection, CommitWaiter& waiter) -> base::Result<> {
        WT_ASSIGN(trial.follows_source, waiter.follows_source(connection));
        WT_TRY(query.prepare(connection));
        WT_TRY(query.run(connection, {}));
        return {};
      });
  if (!tried) return {base::Failure(tried.error())};
  trial.shape = query.shape();
  return trial;
}

}  // namespace sinks::hook
