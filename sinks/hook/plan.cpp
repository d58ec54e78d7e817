#include "sinks/hook/plan.h"

#include "base/postgres.h"

namespace sinks::hook {
namespace {

using schemas::Op;

struct NamedTemplate {
  std::string_view setting;
  const std::optional<Template>& value;
};

NamedTemplate template_of(const HookOptions& options) {
  if (const auto* webhook = std::get_if<WebhookTarget>(&options.target)) return {"body", webhook->body};
  return {"text", std::get<SlackTarget>(options.target).text};
}

template <typename Bound, typename Source>
base::Result<> bind_into(std::optional<Bound>& bound, const std::optional<Source>& source, std::string_view setting,
                         const schemas::TableSchema& table) {
  if (!source) return {};
  base::Result<Bound> result = source->bind(table);
  if (!result) return base::within(result.error(), "{}", setting);
  bound = *std::move(result);
  return {};
}

/// What needs values that the old row of an update or delete has only at replica identity FULL.
std::optional<std::string> use_of_old_rows(const HookOptions& options, const Plan& plan,
                                           const schemas::TableSchema& table) {
  const HookFilter& filter = options.filter;
  const NamedTemplate message = template_of(options);
  const bool updates = takes(filter, Op::kUpdate);
  const bool deletes = takes(filter, Op::kDelete);
  if (!updates && !deletes) return std::nullopt;
  if (filter.becomes) return "becomes compares each row with its old values";
  if (filter.where && filter.where->needs_old_row()) return "where uses old values";
  if (message.value && message.value->needs_old_row()) return fmt::format("{} uses old values", message.setting);
  if (!deletes) return std::nullopt;
  if (const auto column = plan.filter.where ? plan.filter.where->non_key_column(table) : std::nullopt) {
    return fmt::format("where tests column {} of deleted rows, unless ops leaves out delete", *column);
  }
  if (const auto column = plan.message ? plan.message->non_key_column() : std::nullopt) {
    return fmt::format("{} shows column {} of deleted rows, unless ops leaves out delete", message.setting, *column);
  }
  return std::nullopt;
}

}  // namespace

base::Result<Plan> Plan::make(const HookOptions& options, const schemas::TableSchema& table) {
  Plan plan;
  const NamedTemplate message = template_of(options);
  WT_TRY(bind_into(plan.filter.where, options.filter.where, "where", table));
  WT_TRY(bind_into(plan.filter.becomes, options.filter.becomes, "becomes", table));
  WT_TRY(bind_into(plan.message, message.value, message.setting, table));
  if (const auto use = table.has_old_rows ? std::nullopt : use_of_old_rows(options, plan, table)) {
    return base::fail("{}, but table {} logs only the key of an old row", *use, table.name.text())
        .fix("{}", old_rows_statement(table.name));
  }
  return plan;
}

std::string old_rows_statement(const schemas::TableName& table) {
  return fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", base::pg::quote_name(table.schema, table.table));
}

}  // namespace sinks::hook
