#include "connectors/postgres/catalog/table_problems.h"

#include <algorithm>
#include <ranges>

namespace connectors::postgres {
namespace {

using ProblemKind = TableProblem::Kind;

constexpr int kStrictIdentityVersion = 180000;

void block(TableFacts& table, base::Failure failure) {
  if (!table.problem) table.problem = {.error = std::move(failure).error(), .kind = ProblemKind::kBlocked};
}

TableProblem fixable_problem(std::string message, const std::string& sql, std::string_view alternative = "") {
  return {{base::ErrorKind::kPermanent, std::move(message), fmt::format("{}run {}", alternative, sql)}, sql};
}

/// Sets the key and what depends on it. `members` is the table and then its partitions.
void resolve_identity(TableFacts& table, const base::Json& members) {
  const base::Json& root = members.items()[0];
  schemas::TableSchema& schema = table.schema;
  std::vector<std::string> key = root["key"].texts();
  // A generated column that is not published cannot be part of an event's key.
  const auto unpublished =
      std::ranges::find_if(key, [&](const std::string& name) { return !schema.find_column(name); });
  const std::string generated = unpublished == key.end() ? "" : *unpublished;
  if (!generated.empty()) key.clear();
  for (const std::string& name : key) schema.key.push_back(*schema.find_column(name));
  table.relation.full_identity = root["full"].boolean();
  for (RelationColumn& column : table.relation.columns) {
    column.in_identity = table.relation.full_identity || std::ranges::count(key, column.name) > 0;
  }
  for (const std::string& name : key) table.fingerprint.key.push_back(table.fingerprint.column(name)->number);
  if (!root["constraint"].is_null()) table.fingerprint.key_constraint = root["constraint"].dump();
  if (!root["order"].is_null()) table.fingerprint.key_collations = root["order"].dump();
  for (ColumnFingerprint& column : table.fingerprint.columns)
    column.in_key = key.empty() || std::ranges::count(key, column.name) > 0;

  std::string lacking;
  for (const base::Json& member : members.items()) {
    const bool is_root = &member == &root;
    if (!is_root && member["kind"].text() != "r") continue;
    if (member["full"].boolean()) continue;
    table.full_identity_sql += fmt::format("{}ALTER TABLE {} REPLICA IDENTITY FULL;",
                                           table.full_identity_sql.empty() ? "" : " ", member["name"].text());
    if (lacking.empty() && (key.empty() || member["key"].texts() != key)) lacking = member["name"].text();
  }
  schema.has_old_rows = table.full_identity_sql.empty();
  if (lacking.empty() || table.problem) return;
  if (!generated.empty()) {
    table.problem =
        fixable_problem(fmt::format("the key of table {} has generated column {}, which PostgreSQL does not publish",
                                    lacking, generated),
                        table.full_identity_sql, "give it a primary key of ordinary columns, or ");
  } else {
    table.problem = fixable_problem(
        fmt::format("table {} has no usable replica identity, so publishing it would make its updates and deletes fail",
                    lacking),
        table.full_identity_sql, "give it a primary key that is not deferrable, or ");
  }
}

/// On version 18 the identity of a published table must not take in a column that is not published.
void check_generated_identity(TableFacts& table, const base::Json& members) {
  for (const base::Json& member : members.items()) {
    const std::vector<std::string> key = member["key"].texts();
    for (const schemas::GeneratedColumn& column : table.schema.generated) {
      if (table.problem || column.is_published ||
          (!member["full"].boolean() && std::ranges::count(key, column.name) == 0))
        continue;
      table.problem = {base::fail("the replica identity of table {} takes in generated column {}, so publishing it "
                                  "would make its updates and deletes fail",
                                  member["name"].text(), column.name)
                           .fix("give it REPLICA IDENTITY DEFAULT and a primary key of ordinary columns")
                           .error()};
    }
  }
}

/// For a table whose updates and deletes would fail if it were published at identity FULL.
void forgo_full_identity(TableFacts& table) {
  const std::string sql = std::exchange(table.full_identity_sql, {});
  if (sql.empty() || !table.problem || table.problem->sql != sql) return;
  table.problem->sql.clear();
  table.problem->error.fix = "give it a primary key of ordinary columns that is not deferrable";
}

void check_entry_in_publication(TableFacts& table, const TableCatalogInfo& info) {
  if (!table.published) return;
  const std::string& publication = info.publication["name"].text();
  const std::string name = table.schema.name.text();
  if (table.partitioned && !info.publication["via_root"].boolean()) {
    block(table,
          base::fail("publication {} does not publish the partitions of table {} under that name", publication, name)
              .fix("run ALTER PUBLICATION {} SET (publish_via_partition_root = true);", publication));
  }
  if (info.publication["filtered"].boolean()) {
    block(table,
          base::fail("publication {} has a row filter for table {}, which the copy would not follow", publication, name)
              .fix("publish all of its rows"));
  }
  for (const ColumnFingerprint& column : table.fingerprint.columns) {
    if (column.generated || column.rule == kExcludedRule || info.lists(column.number)) continue;
    block(table, base::fail("publication {} has a column list that leaves out {}.{}", publication, name, column.name)
                     .fix("publish that column, or put it in exclude_columns"));
  }
}

std::optional<TableProblem> logging_problem(const base::Json& members) {
  for (const base::Json& member : members.items()) {
    const std::string& name = member["name"].text();
    const ProblemKind kind =
        &member == members.items().data() ? ProblemKind::kUnpublishable : ProblemKind::kPartsUnlogged;
    if (member["kind"].text() == "f") {
      return TableProblem{base::fail("{} is a foreign table, whose changes are in no WAL", name)
                              .fix("add {} to exclude_tables", members.items()[0]["name"].text())
                              .error(),
                          "", kind};
    }
    if (!member["logged"].boolean()) {
      return TableProblem{base::fail("{} is unlogged, so its changes are in no WAL", name)
                              .fix("run ALTER TABLE {} SET LOGGED; or add {} to exclude_tables", name,
                                   members.items()[0]["name"].text())
                              .error(),
                          "", kind};
    }
  }
  return std::nullopt;
}

std::optional<TableProblem> access_problem(const TableFacts& table, const TableCatalogInfo& info) {
  if (info.may_read && !info.rows_are_hidden) return std::nullopt;
  const std::string& name = info.members.items()[0]["name"].text();
  const std::string& role = info.role;
  TableProblem problem =
      info.may_read ? fixable_problem(fmt::format("row-level security hides rows of table {} from role {}", name, role),
                                      fmt::format("ALTER ROLE {} BYPASSRLS;", role))
                    : fixable_problem(fmt::format("role {} may not read table {}", role, name),
                                      fmt::format("GRANT USAGE ON SCHEMA {} TO {}; GRANT SELECT ON {} TO {};",
                                                  base::pg::quote_name(table.schema.name.schema), role, name, role));
  problem.kind = info.may_read ? ProblemKind::kRowsHidden : ProblemKind::kNoAccess;
  return problem;
}

}  // namespace

bool TableCatalogInfo::publishes_generated(int32_t column) const {
  if (!may_publish_generated || publication.is_null()) return may_publish_generated;
  return publication["columns"].is_null() ? publication["generated"].boolean() : lists(column);
}

bool TableCatalogInfo::lists(int32_t column) const {
  const base::Json& columns = publication["columns"];
  return columns.is_null() || std::ranges::count(columns.texts(), std::to_string(column)) > 0;
}

void check_row_types(TableFacts& table, const ColumnFingerprint& column, std::span<const schemas::UserType> types,
                     const NameHistory& names) {
  for (const schemas::UserType& type : types) {
    if (!column.rule.empty() || !names.hides_row_type({type.schema, type.name})) continue;
    block(table, base::fail("column {}.{} holds whole rows of table {}.{}, of which something is masked or excluded",
                            table.schema.name.text(), column.name, type.schema, type.name)
                     .fix("put that column in exclude_columns, or its table in exclude_tables"));
  }
}

void block_for_nested_money(TableFacts& table, const ColumnFingerprint& column) {
  block(table, base::fail("column {}.{} has money inside its type, whose amount would be wrong in this lc_monetary",
                          table.schema.name.text(), column.name)
                   .fix("use numeric in that type, or put the column in exclude_columns"));
}

bool hides_more_than(const TableFacts& table, Oid partition, const NameHistory& names, const SourceSpec& spec) {
  const auto is_plain = [&](const std::string& column) {
    return table.schema.find_column(column) && !table.rules.contains(column);
  };
  const std::optional<schemas::TableName> excluded = names.excluded_as(partition, {}, spec);
  // The table may have been let through under that name.
  return (excluded && std::ranges::count(table.schema.aliases, *excluded) == 0) ||
         std::ranges::any_of(names.hidden_columns(partition),
                             [&](const auto& column) { return std::ranges::any_of(column, is_plain); });
}

void check_partition_rules(TableFacts& table, const TableCatalogInfo& info, const NameHistory& names,
                           const SourceSpec& spec) {
  for (const base::Json& member : info.members.items() | std::views::drop(1)) {
    if (!hides_more_than(table, static_cast<Oid>(member["oid"].integer()), names, spec)) continue;
    block(table, base::fail("{} is now a partition of table {}, and no rule for that covers what was masked or "
                            "excluded in it",
                            member["name"].text(), table.schema.name.text())
                     .fix("give the table the same rules, detach the partition, or remove its rule to let it through"));
  }
}

void check_table(TableFacts& table, const TableCatalogInfo& info, int server_version) {
  const std::optional<TableProblem> unlogged = logging_problem(info.members);
  if (!table.problem && unlogged && unlogged->kind == ProblemKind::kUnpublishable) table.problem = unlogged;
  // Problems that remove the table from the publication take precedence, so they are checked first.
  check_entry_in_publication(table, info);
  const bool strict = server_version >= kStrictIdentityVersion;
  if (strict) check_generated_identity(table, info.members);
  resolve_identity(table, info.members);
  if (strict && !std::ranges::all_of(table.schema.generated, &schemas::GeneratedColumn::is_published))
    forgo_full_identity(table);
  if (!table.problem) table.problem = unlogged ? unlogged : access_problem(table, info);
}

}  // namespace connectors::postgres
