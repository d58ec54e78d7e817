#include "connectors/column_rules.h"

#include <algorithm>

#include "base/text/encoding.h"
#include "schemas/money.h"

namespace connectors {
namespace {

using Action = ColumnRule::Action;
using schemas::Cell;

/// Whether SQL text may refer to the column. True if it cannot tell.
bool may_mention(std::string_view sql, std::string_view column) {
  const auto is_word = [&](size_t at) {
    return at < sql.size() && (std::isalnum(static_cast<unsigned char>(sql[at])) != 0 || sql[at] == '_');
  };
  for (size_t at = sql.find(column); at != std::string_view::npos; at = sql.find(column, at + 1)) {
    if (!is_word(at - 1) && !is_word(at + column.size())) return true;
  }
  return column.contains('"');
}

void drop_extras_on(schemas::TableSchema& schema, const std::string& column) {
  if (!schema.objects) return;
  std::erase_if(*schema.objects, [&](const auto& extra) { return std::ranges::count(extra.columns, column) > 0; });
}

schemas::Mask mask_of(Action action) {
  return action == Action::kNull   ? schemas::Mask::kNull
         : action == Action::kText ? schemas::Mask::kText
                                   : schemas::Mask::kHash;
}

}  // namespace

bool needs_values(const ColumnRules& rules, const std::string& column) {
  const auto rule = rules.find(column);
  return rule == rules.end() || rule->second.action == Action::kText || rule->second.action == Action::kHash;
}

base::Result<Projection> Projection::plan(const schemas::TableSchema& table, const ColumnRules& rules) {
  Projection projection;
  schemas::TableSchema& schema = projection.schema_ = table;
  schema.columns.clear();
  schema.identities.clear();
  std::vector<size_t> kept_before;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    kept_before.push_back(schema.columns.size());
    schemas::Column column = table.columns[index];
    Step step{.from = index, .money_digits = column.money_digits};
    if (const auto rule = rules.find(column.name); rule != rules.end()) step.rule = rule->second;
    if (step.rule || step.money_digits) projection.changes_nothing_ = false;
    if (const std::optional<ColumnRule>& rule = step.rule) {
      if (rule->action != Action::kHash && std::ranges::count(table.key, index) > 0) {
        return base::fail("column {} is part of the key of table {}, so rows cannot be told apart without it",
                          column.name, table.name.text())
            .fix("mask it with a keyed hash, or leave it as it is");
      }
      if (rule->action == Action::kExclude) continue;
      if (rule->action != Action::kNull) column = {column.name, "text"};
      schema.masks[column.name] = mask_of(rule->action);
    }
    projection.steps_.push_back(std::move(step));
    schema.columns.push_back(std::move(column));
  }
  kept_before.push_back(schema.columns.size());
  for (size_t& column : schema.key) column = kept_before[column];
  for (const auto& entry : rules) {
    // Drop generated columns that depend on a hidden one: a target would compute a different value from the source's.
    std::erase_if(schema.generated, [&](const auto& generated) {
      return generated.name == entry.first || may_mention(generated.expression, entry.first);
    });
    drop_extras_on(schema, entry.first);
  }
  for (const schemas::GeneratedColumn& generated : table.generated) {
    if (std::ranges::count(schema.generated, generated) == 0) drop_extras_on(schema, generated.name);
  }
  for (schemas::GeneratedColumn& generated : schema.generated) generated.place = kept_before[generated.place];
  if (table.has_identities()) projection.project_identities(table);
  return projection;
}

void Projection::project_identities(const schemas::TableSchema& table) {
  std::vector<Cell> missing_values;
  missing_values.reserve(table.identities.size());
  for (const schemas::ColumnIdentity& identity : table.identities)
    missing_values.push_back(identity.missing_value ? Cell::of(*identity.missing_value) : Cell::null());
  const std::span<Cell> masked = apply(missing_values);
  for (size_t column = 0; column < steps_.size(); ++column) {
    schemas::ColumnIdentity& identity = schema_.identities.emplace_back(table.identities[steps_[column].from]);
    identity.missing_value = masked[column].is_null() ? std::nullopt : std::optional<std::string>(masked[column].text);
    if (steps_[column].rule) identity.type_oid = 0;
  }
}

std::span<Cell> Projection::apply(schemas::Row row) {
  cells_.resize(steps_.size());
  for (size_t index = 0; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    Cell& cell = cells_[index] = row[step.from];
    if (step.rule && step.rule->action == Action::kNull) cell = Cell::null();
    if (cell.state != Cell::State::kText || (!step.rule && !step.money_digits)) continue;
    step.text.clear();
    if (!step.rule) {
      schemas::append_rescaled_money(step.text, cell.text, *step.money_digits);
    } else if (step.rule->action == Action::kText) {
      step.text = step.rule->argument;
    } else {
      base::append_hex(step.text, base::hmac_sha256(step.rule->argument, cell.text));
    }
    cell.text = step.text;
  }
  return cells_;
}

}  // namespace connectors
