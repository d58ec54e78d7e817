#include "sinks/hook/lookup/query.h"

#include <algorithm>
#include <array>

#include "sinks/hook/lookup/sql.h"
#include "sinks/hook/lookup/statement_types.h"

namespace sinks::hook {
namespace {

constexpr size_t kMaxResultBytes = 1 << 20;
constexpr std::string_view kCancelledState = "57014";
constexpr std::string_view kUnclearTypeState = "42P18";

/// Too many rows in a subquery, bad data, a domain's constraint, a function's exception, and a value that is too large.
bool comes_from_values(std::string_view sqlstate) {
  constexpr std::array kClasses = {"21", "22", "23", "2F", "38", "39", "54", "P0"};
  return std::ranges::any_of(kClasses, [&](const char* start) { return sqlstate.starts_with(start); });
}

base::Failure bad_query(base::Error error, std::string_view sqlstate) {
  if (sqlstate == kCancelledState) error.fix = "look for a lock on its tables, or raise the lookup's `timeout`";
  if (sqlstate == kUnclearTypeState) error.fix = "give that placeholder a type, as in {{ name }}::text";
  if (error.fix.empty() && error.kind != base::ErrorKind::kTransient)
    error.fix = "a lookup is one SELECT that changes nothing, and that its role may run";
  return base::Failure(std::move(error));
}

}  // namespace

base::Result<> LookupQuery::prepare(base::pg::Connection& connection) {
  const std::string sql = single_sql(lookup_.sql, types_);
  base::Result<base::pg::Description> description = connection.describe(sql);
  if (!description) return bad_query(description.error(), connection.sqlstate());
  if (description->columns.empty()) return bad_query(base::fail("the query gives no columns").error(), "");
  WT_ASSIGN(const std::optional<base::Error> refusal, guard_.refusal(connection, sql));
  if (refusal) return base::Failure(*refusal);
  // An enum keeps its OID when it gets a new label.
  if (shape_ && *description == description_ && shape_->row->types.empty()) return {};

  WT_ASSIGN(StatementTypes types, read_statement_types(connection, *description));
  for (size_t at = 0; at < types_.size(); ++at) {
    if (!types_[at].empty()) types.parameters.at(at) = types_[at];
  }
  batch_sql_ = batch_sql(lookup_.sql, types.parameters, (lookup_.many ? lookup_.max_rows : 1) + 1);
  if (!shape_ || shape_->row != types.row) {
    auto shape = std::make_shared<const rules::LookupShape>(
        rules::LookupShape{lookup_.name, lookup_.many, std::move(types.row)});
    WT_ASSIGN(const rules::Template whole_row, rules::Template::parse("{{ event.row }}"));
    WT_ASSIGN(row_json_, whole_row.bind(*shape->row));
    shape_ = std::move(shape);
  }
  description_ = *std::move(description);
  return {};
}

base::Result<> LookupQuery::add_row(rules::LookupResult& result, int64_t count, const base::pg::Rows& row) const {
  if (!lookup_.many && count > 1)
    return base::fail("the query gives more than one row").fix("narrow it, add LIMIT 1, or set `many: true`");
  if (count > lookup_.max_rows)
    return base::fail("the query gives more than {} rows", lookup_.max_rows).fix("narrow it, or raise `max_rows`");
  if (row.width() != std::ssize(shape_->row->columns) + 1) return base::fail("the query's columns have just changed");
  std::vector<schemas::Cell> cells;
  for (int column = 1; column < row.width(); ++column) {
    const bool is_null = row.is_null(0, column);
    cells.push_back(is_null ? schemas::Cell::null() : schemas::Cell::of(row.view(0, column)));
    if (!lookup_.many) result.cells.push_back(is_null ? std::nullopt : std::optional(row.text(0, column)));
  }
  WT_ASSIGN(const std::string json, row_json_->render_json({.after = cells}));
  if (count > 1) result.json += ',';
  result.json += json;
  if (result.json.size() <= kMaxResultBytes) return {};
  return base::fail("the query gives more than {} MB", kMaxResultBytes >> 20).fix("select fewer rows or columns");
}

base::Result<std::vector<LookupQuery::Found>> LookupQuery::fetch(base::pg::Connection& connection,
                                                                 std::span<const Values* const> batch) const {
  base::pg::Statement statement{.sql = batch_sql_, .is_bulk = true};
  for (size_t at = 0; at < std::max<size_t>(types_.size(), 1); ++at) {
    std::vector<std::optional<std::string_view>> items(batch.size());
    for (size_t event = 0; event < batch.size() && !types_.empty(); ++event) items[event] = batch[event]->at(at);
    statement.parameters.emplace_back(base::pg::binary_text_array(items));
  }
  std::vector<base::Result<rules::LookupResult>> results(batch.size(), rules::LookupResult{shape_});
  std::vector<int64_t> counts(batch.size());
  WT_TRY(connection.for_each_row(statement, [&](const base::pg::Rows& row) {
    const size_t event = row.number(0, 0) - 1;
    if (event >= results.size() || !results[event]) return;
    if (const base::Result<> added = add_row(*results[event], ++counts[event], row); !added)
      results[event] = base::Failure(added.error());
  }));
  std::vector<Found> found;
  for (base::Result<rules::LookupResult>& result : results) {
    if (result && lookup_.many) result->json = "[" + result->json + "]";
    if (result && result->json.empty()) result->json = "null";
    found.push_back(result ? Found(std::make_shared<const rules::LookupResult>(*std::move(result)))
                           : Found(std::unexpect, result.error()));
  }
  return found;
}

base::Result<> LookupQuery::fetch_apart(base::pg::Connection& connection, std::span<const Values* const> batch,
                                        std::span<Found> found) {
  const base::Instant began = base::now();
  base::Result<std::vector<Found>> fetched = fetch(connection, batch);
  if (fetched) {
    std::ranges::move(*fetched, found.begin());
    if (batch.size() == events_at_once_ && base::now() - began < lookup_.timeout / 4)
      events_at_once_ = std::min(2 * events_at_once_, kMaxEventsAtOnce);
    return {};
  }
  if (connection.sqlstate() == kCancelledState && base::now() - began >= lookup_.timeout) {
    events_at_once_ = std::max<size_t>(batch.size() / 4, 1);
    return base::transient("the query has not finished within {} ms", lookup_.timeout.count())
        .fix("look for a missing index or a lock, or raise the lookup's `timeout`");
  }
  if (batch.empty() || !comes_from_values(connection.sqlstate()))
    return bad_query(fetched.error(), connection.sqlstate());
  WT_TRY(connection.run("rollback to prepared_query"));
  if (batch.size() == 1) {
    found[0] = base::Failure(fetched.error());
    return {};
  }
  const size_t half = batch.size() / 2;
  WT_TRY(fetch_apart(connection, batch.first(half), found.first(half)));
  return fetch_apart(connection, batch.subspan(half), found.subspan(half));
}

base::Result<std::vector<LookupQuery::Found>> LookupQuery::run(base::pg::Connection& connection,
                                                               std::span<const Values* const> batch) {
  WT_TRY(connection.run("savepoint prepared_query"));
  std::vector<Found> found(batch.size());
  size_t done = 0;
  do {
    const size_t size = std::min(batch.size() - done, events_at_once_);
    WT_TRY(fetch_apart(connection, batch.subspan(done, size), std::span(found).subspan(done, size)));
    done += size;
  } while (done < batch.size());
  return found;
}

}  // namespace sinks::hook
