#include "sinks/hook/lookup/statement_types.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text/json.h"

namespace sinks::hook {
namespace {

using schemas::ValueKind;

// With the modifier -1, a cast to the type that is printed cuts nothing off. `character` would mean character(1).
constexpr const char* kTypeFactsQuery = R"(
  select format_type(t.oid, -1), coalesce(nullif(e.typbasetype, 0), e.oid, t.oid)::regtype, e.typdelim, nspname, t.typname,
    (select json_agg(enumlabel order by enumsortorder) from pg_enum where enumtypid = t.oid)
  from unnest($1::oid[]) with ordinality wanted(oid, place)
  join pg_type t on t.oid = wanted.oid
  join pg_namespace n on n.oid = t.typnamespace
  left join pg_type e on e.oid = t.typelem and t.typoutput = 'array_out'::regproc
  order by place)";

constexpr auto kKindsByType = std::to_array<std::pair<std::string_view, ValueKind>>({
    {"boolean", ValueKind::kBool},
    {"smallint", ValueKind::kInteger},
    {"integer", ValueKind::kInteger},
    {"bigint", ValueKind::kInteger},
    {"oid", ValueKind::kInteger},
    {"real", ValueKind::kFloat},
    {"double precision", ValueKind::kFloat},
    {"numeric", ValueKind::kNumeric},
    {"bytea", ValueKind::kBytes},
    {"date", ValueKind::kDate},
    {"timestamp without time zone", ValueKind::kTimestamp},
    {"timestamp with time zone", ValueKind::kTimestampTz},
    {"json", ValueKind::kJson},
    {"jsonb", ValueKind::kJson},
});

void add_result_column(schemas::TableSchema& table, const std::string& name, const base::pg::Rows& facts, int row) {
  schemas::Column& column = table.columns.emplace_back(schemas::Column{name, facts.text(row, 0)});
  for (const auto& [type, kind] : kKindsByType) {
    if (type == facts.view(row, 1)) column.kind = kind;
  }
  if (!facts.is_null(row, 2)) column.array_delimiter = facts.view(row, 2)[0];
  if (facts.is_null(row, 5)) return;
  column.type = base::pg::quote_name(facts.view(row, 3), facts.view(row, 4));
  table.types.push_back({schemas::UserType::Kind::kEnum, facts.text(row, 3), facts.text(row, 4),
                         base::Json::parse(facts.view(row, 5)).value_or(base::Json()).texts()});
}

}  // namespace

base::Result<StatementTypes> read_statement_types(base::pg::Connection& connection,
                                                  const base::pg::Description& description) {
  std::vector<uint32_t> oids = description.parameter_types;
  std::ranges::copy(std::views::values(description.columns), std::back_inserter(oids));
  WT_ASSIGN(const base::pg::Rows facts, connection.run(kTypeFactsQuery, {fmt::format("{{{}}}", fmt::join(oids, ","))}));
  if (facts.size() != std::ssize(oids)) return base::transient("a type that the query uses has just been dropped");
  StatementTypes types;
  int row = 0;
  for (; row < std::ssize(description.parameter_types); ++row) types.parameters.push_back(facts.text(row, 0));
  for (const auto& [name, oid] : description.columns) {
    if (types.row.find_column(name))
      return base::fail("the query gives two columns that are called {}", name).fix("give each its own name with AS");
    add_result_column(types.row, name, facts, row++);
  }
  return types;
}

}  // namespace sinks::hook
