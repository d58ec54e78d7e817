#include "app/verify/schema_report.h"

#include <algorithm>

#include "sinks/database/ddl/plain_index.h"
#include "sinks/database/dump/pg_dump.h"
#include "sinks/database/dump/sql_tokens.h"

namespace app::verify {
namespace {

using base::Result;
using schemas::TableName;
using sinks::database::DumpedObject;
using sinks::database::DumpedSchema;
using sinks::database::ManagedTable;
using sinks::database::SchemaDifference;
using sinks::database::UnbuiltObject;

void report_unbuilt(std::span<const UnbuiltObject> unbuilt, Cutover& done) {
  for (const UnbuiltObject& each : unbuilt) {
    (each.pending ? done.obstacles : done.not_copied)
        .push_back(fmt::format("{}: {}", each.what, each.reason.empty() ? "it is not built yet" : each.reason));
  }
}

void report_unreadable(const DumpedSchema& source, std::vector<std::string>& lines) {
  for (const std::string& table : source.unreadable)
    lines.push_back(fmt::format("table {}: the source's role may not read it", table));
}

/// Whether an application works without it.
bool is_minor(const DumpedObject& object) {
  return object.is({"COMMENT", "SETTING", "STATISTICS"}) || object.type.starts_with("PUBLICATION") ||
         (object.is({"OWNER", "ACL"}) && !object.parent);
}

/// Whether a target that is not PostgreSQL keeps the columns unique that the index or constraint does.
bool has_unique(const sinks::database::Dialect& dialect, const ManagedTable& kept, const DumpedObject& object) {
  const std::vector<std::string_view> tokens = sinks::database::split_tokens(object.definition);
  const auto list = std::ranges::find_if(tokens, [](std::string_view token) { return token.starts_with('('); });
  if (list == tokens.end() || object.definition.starts_with("EXCLUDE")) return false;
  std::vector<std::string> columns;
  for (const std::string_view part : sinks::database::split_list(sinks::database::inside(*list), ","))
    columns.push_back(dialect.fold(sinks::database::unquote_name(sinks::database::split_tokens(part).front())));
  return std::ranges::any_of(kept.found.uniques, [&](const sinks::database::FoundTable::Unique& unique) {
    const auto fold = [&](const std::string& name) { return dialect.fold(name); };
    return std::ranges::is_permutation(unique.columns, columns, {}, fold);
  });
}

enum class Lack { kNone, kMinor, kObstacle };

Result<Lack> find_lack(sinks::database::Target& target, const ManagedTable& kept, const DumpedObject& part) {
  const auto unless = [](bool is_there, Lack lack) { return is_there ? Lack::kNone : lack; };
  const sinks::database::Table& table = *kept.table;
  if (part.type == "COLUMN")
    return unless(target.dialect().find_column(kept.found, part.name.table) != nullptr, Lack::kMinor);
  if (part.type == "NOT NULL") {
    const std::string name = sinks::database::unquote_name(sinks::database::split_tokens(part.key).at(2));
    const auto* column = target.dialect().find_column(kept.found, name);
    return unless(column == nullptr || !column->nullable || std::ranges::count(table.names_of(table.key), name) > 0,
                  Lack::kObstacle);
  }
  if (part.type == "INDEX" && !part.definition.starts_with("UNIQUE")) {
    const auto plain =
        sinks::database::plain_indexes(table, table.objects.value_or(std::vector<schemas::SchemaObject>()));
    return unless(kept.state.made && std::ranges::count(plain, part.name.table, &sinks::database::PlainIndex::name) > 0,
                  Lack::kMinor);
  }
  if (part.is({"INDEX", "CONSTRAINT"})) return unless(has_unique(target.dialect(), kept, part), Lack::kObstacle);
  if (!part.is({"CHECK CONSTRAINT", "FK CONSTRAINT"}))
    return part.is({"POLICY", "ROW SECURITY"}) ? Lack::kObstacle : Lack::kMinor;
  WT_ASSIGN(const bool is_there, target.has_constraint(table, part.name.table));
  return unless(is_there, Lack::kObstacle);
}

}  // namespace

std::map<TableName, TableName> names_in_target(DatabaseReplica& replica, std::span<const TablePair> pairs) {
  using Kind = schemas::SchemaObject::Kind;
  std::map<TableName, TableName> names;
  for (const TablePair& pair : pairs) {
    const ManagedTable* kept = replica.managed_tables().find(pair.topic);
    const TableName& own = pair.facts.schema.name;
    if (kept == nullptr || kept->state.place == own) continue;
    const std::string& schema = (names[own] = kept->state.place).schema;
    for (const schemas::SchemaObject& object :
         pair.facts.schema.objects.value_or(std::vector<schemas::SchemaObject>())) {
      const bool is_sequence = object.kind == Kind::kSequence || object.kind == Kind::kIdentity;
      if (is_sequence && object.other.schema == own.schema) names[object.other] = {schema, object.other.table};
      if (object.kind >= Kind::kIndex && object.kind <= Kind::kExclusion)
        names[{own.schema, object.name}] = {schema, object.name};
    }
  }
  return names;
}

void report_differences(DatabaseReplica& replica, std::span<const TablePair> pairs,
                        const sinks::database::SchemaDiff& diff, std::vector<UnbuiltObject> unbuilt,
                        const std::map<std::string, std::string>& errors, Cutover& done) {
  const sinks::database::Options& options = replica.writer().options;
  for (const SchemaDifference& difference : diff.all()) {
    const DumpedObject& object = difference.object();
    if (!diff.is_worth_listing(difference) || (object.type == "TABLE" && object.name == options.history)) continue;
    std::string line = diff.describe(difference);
    const auto tried = std::ranges::find(unbuilt, object.label, &UnbuiltObject::what);
    const std::string reason = tried != unbuilt.end()        ? tried->reason
                               : errors.contains(object.key) ? errors.at(object.key)
                                                             : "";
    if (tried != unbuilt.end()) unbuilt.erase(tried);
    if (!reason.empty()) line += fmt::format(" ({})", reason);
    const bool is_promised = options.full_schema && difference.wanted != nullptr &&
                             difference.kind != SchemaDifference::Kind::kRenamed && !is_minor(object);
    (is_promised || diff.changes_behavior(difference) ? done.obstacles : done.not_copied).push_back(std::move(line));
  }
  // The comparison has all the others, unless they are there after all. It does not tell why a table has no parent.
  std::erase_if(unbuilt, [](const UnbuiltObject& each) { return !each.what.starts_with("parent "); });
  report_unbuilt(unbuilt, done);
  report_unreadable(diff.source(), options.full_schema ? done.obstacles : done.not_copied);

  std::set<TableName> kept;
  for (const TablePair& pair : pairs) kept.insert(options.place_of(replica.writer().source, pair.facts.schema));
  for (const DumpedObject& table : diff.source().objects) {
    if (table.type == "TABLE" && !table.partition_of && !kept.contains(table.name) && diff.in_target(table) != nullptr)
      done.not_copied.push_back(fmt::format("the rows of {}: the sink does not keep it", table.label));
  }
  const auto large_objects = replica.connection().run("select from pg_largeobject_metadata limit 1");
  if (!options.full_schema && large_objects && !large_objects->empty())
    done.not_copied.emplace_back("large objects: only `schema: full` copies them");
}

Result<> report_lacking_schema(DatabaseReplica& replica, std::span<const TablePair> pairs,
                               std::span<const UnbuiltObject> unbuilt, Cutover& done) {
  WT_ASSIGN(const auto pg_dump, sinks::database::PgDump::find(replica.connection().server_version(), replica.stop()));
  WT_ASSIGN(const DumpedSchema source,
            pg_dump.schema(replica.connection(), {.publication = replica.source().publication}));
  std::map<TableName, ManagedTable*> kept;
  for (const TablePair& pair : pairs) {
    ManagedTable* managed = replica.managed_tables().find(pair.topic);
    if (managed != nullptr && managed->table) kept[pair.facts.schema.name] = managed;
  }
  for (const DumpedObject& object : source.objects) {
    const DumpedObject& whole = source.whole_of(object);
    const bool is_of_postgres =
        object.is({"OWNER", "SCHEMA", "TYPE", "EXTENSION", "COMMENT", "SETTING", "SEQUENCE OWNED BY"});
    const auto table = whole.type == "TABLE" ? kept.find(whole.name) : kept.end();
    if (is_of_postgres || whole.partition_of || (table == kept.end()) == object.parent.has_value()) continue;
    WT_ASSIGN(const Lack lack, object.parent ? find_lack(replica.target(), *table->second, object) : Lack::kMinor);
    if (lack == Lack::kObstacle) done.obstacles.push_back(object.label + ": missing");
    if (lack == Lack::kMinor) done.not_copied.push_back(object.label + ": not copied");
  }
  report_unbuilt(unbuilt, done);
  report_unreadable(source, done.not_copied);
  return {};
}

}  // namespace app::verify
