#pragma once

#include <span>

#include "sinks/hook/lookup/mask_guard.h"
#include "sinks/hook/lookup/settings.h"

namespace sinks::hook {

/// One lookup, with parameters of certain types. It works in a transaction that the caller has begun, and must roll
/// back. For one thread.
class LookupQuery {
 public:
  using Values = std::vector<std::optional<std::string>>;
  /// An error here comes from those values alone.
  using Found = base::Result<std::shared_ptr<const rules::LookupResult>>;

  /// `lookup` must outlive it.
  LookupQuery(const Lookup& lookup, std::vector<std::string> types, MaskGuard guard)
      : lookup_(lookup), types_(std::move(types)), guard_(std::move(guard)) {}

  /// Has the server check the query as the database is now. Call it in each transaction, before the next two.
  base::Result<> prepare(base::pg::Connection& connection);
  [[nodiscard]] const std::shared_ptr<const rules::LookupShape>& shape() const { return shape_; }

  /// Gives an answer for each of `batch`. An empty batch runs the statement too, which tests the role's privileges.
  base::Result<std::vector<Found>> run(base::pg::Connection& connection, std::span<const Values* const> batch);

 private:
  /// In one statement.
  base::Result<std::vector<Found>> fetch(base::pg::Connection& connection, std::span<const Values* const> batch) const;
  /// Fills `found`, and halves the batch until the values that make the statement fail are alone.
  base::Result<> fetch_apart(base::pg::Connection& connection, std::span<const Values* const> batch,
                             std::span<Found> found);
  /// Adds the `count`-th row of one event's result.
  base::Result<> add_row(rules::LookupResult& result, int64_t count, const base::pg::Rows& row) const;

  static constexpr size_t kMaxEventsAtOnce = 1024;

  const Lookup& lookup_;
  std::vector<std::string> types_;
  MaskGuard guard_;
  base::pg::Description description_;
  std::shared_ptr<const rules::LookupShape> shape_;
  std::optional<rules::BoundTemplate> row_json_;  ///< Bound to the shape's row.
  std::string batch_sql_;
  size_t events_at_once_ = kMaxEventsAtOnce;  ///< Shrinks when a statement times out.
};

}  // namespace sinks::hook
