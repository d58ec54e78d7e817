#include "sinks/database/ddl/alteration.h"

#include <algorithm>
#include <ranges>

#include "base/text/text.h"
#include "sinks/database/state/table_state.h"

namespace sinks::database {
namespace {

using base::Result;

bool is_spelled(const FoundTable::Column& column, const std::string& type) {
  return type == column.type || type == column.type + " collate " + column.collation;
}

class Planner {
 public:
  Planner(const Table* before, const Table& table, const FoundTable& found, SchemaChanges policy,
          const Dialect& dialect)
      : before_(before),
        table_(table),
        found_(found),
        dialect_(dialect),
        // In a shared table, other sources' rows may still need a column that this source has dropped.
        policy_(policy == SchemaChanges::kFollow && table.shared() ? SchemaChanges::kAdditive : policy),
        shared_(policy != policy_) {}

  Result<ShapePlan> plan() && {
    const auto origins = before_ != nullptr ? trace_columns(source_part(*before_), source_part(table_))
                                            : std::vector<std::optional<size_t>>(table_.source_columns);
    for (size_t column = 0; column < table_.source_columns; ++column) WT_TRY(plan_column(column, origins[column]));
    for (size_t column = table_.source_columns; column < table_.columns.size(); ++column) {
      if (dialect_.find_column(found_, table_.columns[column].name) == nullptr) alteration_.added.push_back(column);
    }
    if (before_ != nullptr) WT_TRY(plan_drops());
    WT_TRY(plan_key());
    return std::move(plan_);
  }

 private:
  static schemas::TableSchema source_part(const Table& table) {
    return {.columns = {table.columns.begin(), table.columns.begin() + table.source_columns}};
  }

  base::Failure refuse(const std::string& change, const std::string& by_hand) const {
    const std::string cause = shared_                           ? "other rows share its table in the target"
                              : policy_ == SchemaChanges::kStop ? "`schema_changes` is stop"
                                                                : "`schema_changes` is additive";
    return base::fail("table {} {}, and {}", table_.source_name.text(), change, cause)
        .fix("{} in the target's {}, and the sink goes on by itself{}", by_hand, name_text(table_.name),
             shared_ ? "" : "; or set `schema_changes: follow`");
  }

  Result<> plan_column(size_t column, std::optional<size_t> origin) {
    const std::string& name = table_.columns[column].name;
    const std::string type = dialect_.column_type(table_, column);
    const FoundTable::Column* there = dialect_.find_column(found_, name);
    // A column that stops being generated is made anew, with the values that the source sends.
    if (there != nullptr && before_ != nullptr && there->generated &&
        std::ranges::count(before_->generated, name, &schemas::GeneratedColumn::name) > 0) {
      there = nullptr;
    }
    const bool renamed = origin && before_->columns[*origin].name != name;
    if (renamed && there == nullptr && policy_ == SchemaChanges::kFollow) {
      there = dialect_.find_column(found_, before_->columns[*origin].name);
      if (there != nullptr) alteration_.renamed.emplace_back(there->name, name);
    }
    if (there == nullptr) {
      if (policy_ == SchemaChanges::kStop) return refuse("has a new column " + name, fmt::format("add it as {}", type));
      alteration_.added.push_back(column);
      if (origin && !renamed) plan_.vanished.push_back(name);
      return {};
    }
    if (before_ == nullptr) return {};
    if (!origin) plan_.inherited.push_back(name);
    const bool changed = origin && dialect_.column_type(*before_, *origin) != type;
    const bool outdated = (!origin || !table_.types.empty()) && !dialect_.converter_for(table_, column, *there);
    if (is_spelled(*there, type) || (!changed && !outdated)) return {};
    bool widens = origin && can_hold(table_.columns[column].type, before_->columns[*origin].type);
    if (widens && !is_spelled(*there, dialect_.column_type(*before_, *origin)) && !can_hold(type, there->type)) {
      // The user chose this column's type, and changing it to the source's could round its values. A value that does
      // not fit stops the sink.
      if (dialect_.converter_for(table_, column, *there)) return {};
      widens = false;
    }
    if (policy_ == SchemaChanges::kStop || (policy_ == SchemaChanges::kAdditive && !widens)) {
      return refuse(fmt::format("now has column {} as {}", name, table_.columns[column].type), "make it " + type);
    }
    alteration_.retyped.push_back(column);
    return {};
  }

  Result<> plan_drops() {
    for (size_t column = 0; column < before_->source_columns; ++column) {
      const FoundTable::Column* there = dialect_.find_column(found_, before_->columns[column].name);
      if (there == nullptr || policy_ == SchemaChanges::kAdditive) continue;
      const auto is_it = [&](const auto& own) { return dialect_.fold(own.name) == dialect_.fold(there->name); };
      if (std::ranges::any_of(table_.columns, is_it) ||
          std::ranges::count(alteration_.renamed | std::views::keys, there->name) > 0) {
        continue;
      }
      if (policy_ == SchemaChanges::kStop) return refuse("has lost column " + there->name, "drop or rename it");
      alteration_.dropped.push_back(there->name);
    }
    return {};
  }

  Result<> plan_key() {
    FoundTable after = found_;
    for (FoundTable::Unique& unique : after.uniques) {
      for (const auto& [from, to] : alteration_.renamed) std::ranges::replace(unique.columns, from, to);
    }
    const FoundTable::Unique* key = find_key(table_, after, dialect_);
    const FoundTable::Unique* old = before_ != nullptr ? find_key(*before_, found_, dialect_) : nullptr;
    const bool gains_owner = before_ != nullptr && !before_->shared() && table_.owner_in_key && !table_.keyless();
    const bool changed = old != nullptr && (key == nullptr || key->name != old->name);
    if (changed && policy_ != SchemaChanges::kFollow) {
      return refuse("has a new key", table_.keyless() ? "drop the primary key"
                                                      : fmt::format("make ({}) the primary key",
                                                                    base::join(table_.names_of(table_.key), ", ")));
    }
    if (old != nullptr && (changed || gains_owner)) alteration_.old_key = *old;
    alteration_.add_key = !table_.keyless() && (key == nullptr || gains_owner);
    return {};
  }

  const Table* const before_;
  const Table& table_;
  const FoundTable& found_;
  const Dialect& dialect_;
  const SchemaChanges policy_;
  const bool shared_;
  ShapePlan plan_;
  Alteration& alteration_ = plan_.alteration;
};

}  // namespace

Result<ShapePlan> plan_shape(const Table* before, const Table& table, const FoundTable& found, SchemaChanges policy,
                             const Dialect& dialect) {
  return Planner(before, table, found, policy, dialect).plan();
}

}  // namespace sinks::database
