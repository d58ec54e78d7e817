#include "connectors/postgres/catalog/publication.h"

#include <set>

#include "base/logging/log.h"
#include "base/text/text.h"
#include "connectors/postgres/slot/slot.h"
#include "schemas/versioned.h"

namespace connectors::postgres {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::quote_name;
using base::pg::Rows;

constexpr int64_t kCommentFormat = 1;
constexpr std::string_view kCommentStart = "Made by Waltide: ";

constexpr const char* kPublicationQuery = R"(
  select obj_description(p.oid, 'pg_publication'),
    pubinsert and pubupdate and pubdelete and pubtruncate, pg_has_role(pubowner, 'usage')
  from pg_publication p where pubname = $1)";

constexpr std::string_view kAllOperations = "publish = 'insert, update, delete, truncate'";

// Autovacuum, which runs as no user, gives up its lock only to someone who has waited for deadlock_timeout.
constexpr const char* kLockTimeoutQuery = R"(
  select 100 + case when exists (
      select from pg_locks join pg_stat_activity using (pid) where relation = $1 and granted and usesysid is null)
    then least((select setting::int from pg_settings where name = 'deadlock_timeout'), 5000) + 400 else 0 end)";

/// Runs ALTER PUBLICATION, which needs a lock on the table that DDL and VACUUM also take. Writers do not.
Result<> alter_unless_locked(Connection& connection, const Options& options, Oid table, const std::string& action) {
  WT_ASSIGN(const Rows lock_timeout, connection.run(kLockTimeoutQuery, {std::to_string(table)}));
  const Result<Rows> done =
      connection.run(fmt::format("set local lock_timeout = {}; alter publication {} {}", lock_timeout.number(0, 0),
                                 quote_name(options.publication), action));
  // The table is locked, or its name has gone or is now another's.
  const std::set<std::string_view> in_flux = {"55P03", "42P01", "3F000", "42710", "42704"};
  if (done || in_flux.contains(connection.sqlstate())) return {};
  return base::within(done.error(), "cannot change publication {}", options.publication);
}

Result<> add_tables(Connection& connection, const Options& options, std::span<const TableFacts* const> tables) {
  std::vector<std::string> names;
  for (const TableFacts* table : tables)
    names.push_back("only " + quote_name(table->schema.name.schema, table->schema.name.table));
  if (tables.size() > 1) {
    // It holds its locks on the first tables meanwhile, so it must not wait for one that is locked.
    const Result<Rows> done =
        connection.run(fmt::format("set local lock_timeout = 1; alter publication {} add table {}",
                                   quote_name(options.publication), base::join(names, ", ")));
    if (done) return {};
    if (connection.sqlstate().empty()) return base::Failure(done.error());
  }
  for (size_t at = 0; at < tables.size(); ++at)
    WT_TRY(alter_unless_locked(connection, options, tables[at]->relation.oid, "add table " + names[at]));
  return {};
}

std::string comment_sql(const Options& options, const base::Json& names) {
  const base::Json comment = base::Json::object({{"format", kCommentFormat},
                                                 {"cluster", options.owner.cluster_id},
                                                 {"host", options.owner.host},
                                                 {"data_dir", options.owner.data_dir},
                                                 {"slot", options.slot},
                                                 {"source", options.spec.name},
                                                 {"tables", base::Json::array_of(options.spec.tables)},
                                                 {"names", names}});
  return fmt::format("comment on publication {} is {}", quote_name(options.publication),
                     base::pg::quote_text(std::string(kCommentStart) + comment.dump()));
}

}  // namespace

std::string_view generated_columns_option(const Connection& connection) {
  return connection.server_version() >= kGeneratedColumnsVersion ? ", publish_generated_columns = stored" : "";
}

std::string owner_text(const Owner& owner) {
  return fmt::format("cluster {} ({}on host {})", owner.cluster_id,
                     owner.data_dir.empty() ? "" : fmt::format("data folder {} ", owner.data_dir), owner.host);
}

Result<PublicationState> read_publication(Connection& connection, const std::string& name) {
  WT_ASSIGN(const Rows rows, connection.run(kPublicationQuery, {name}));
  PublicationState state{.exists = !rows.empty()};
  if (!state.exists) return state;
  if (const std::string_view comment = rows.view(0, 0); comment.starts_with(kCommentStart)) {
    WT_ASSIGN(const base::Json json, schemas::parse_versioned(comment.substr(kCommentStart.size()),
                                                              "the comment on publication " + name, kCommentFormat));
    state.owner = {json["cluster"].text(), json["host"].text(), json["data_dir"].text()};
    state.slot = json["slot"].text();
    state.source = json["source"].text();
    if (json.has("tables")) state.tables = json["tables"].texts();
    state.names = json["names"];
  }
  state.may_alter = rows.flag(0, 2);
  if (!rows.flag(0, 1)) {
    state.flaw = base::fail("publication {} does not publish every kind of change", name)
                     .fix("run ALTER PUBLICATION {} SET ({});", quote_name(name), kAllOperations)
                     .error();
  }
  return state;
}

Result<> check_publication(const PublicationState& state, const Options& options) {
  if (state.owner && state.owner->cluster_id != options.owner.cluster_id && !options.take_over) {
    return base::fail("publication {} and its slot belong to another Waltide {}", options.publication,
                      owner_text(*state.owner))
        .fix(
            "use that data folder, give this pipeline another name, or pass --take-over if the other is gone for good");
  }
  if (state.owner && state.source != options.spec.name && !options.take_over) {
    return base::fail("publication {} belongs to source {} of another pipeline", options.publication, state.source)
        .fix(
            "set this source's `publication` and `slot` to other names, or pass --take-over if the other is gone for "
            "good");
  }
  if (state.flaw) return base::Failure(*state.flaw);
  return {};
}

Result<> check_slot_owner(Connection& connection, const Options& options, bool has_run) {
  if (options.take_over) return {};
  constexpr std::string_view kFix = "set the source's `slot` to another name, or pass --take-over";
  WT_ASSIGN(const Rows others,
            connection.run("select pubname from pg_publication where pubname <> $1", {options.publication}));
  for (int row = 0; row < others.size(); ++row) {
    WT_ASSIGN(const PublicationState other, read_publication(connection, others.text(row, 0)));
    if (!other.owner || other.slot != options.slot ||
        (other.owner->cluster_id == options.owner.cluster_id && other.source == options.spec.name))
      continue;
    return base::fail("replication slot {} belongs to source {} of Waltide {}", options.slot, other.source,
                      owner_text(*other.owner))
        .fix("{}", kFix);
  }
  WT_ASSIGN(const SlotState slot, read_slot(connection, options.slot));
  const bool other_cluster = slot.reader.starts_with(reader_name({})) && slot.reader != reader_name(options.owner);
  if (slot.active_pid == 0 || (has_run && !other_cluster)) return {};
  return base::fail("process {} of the server is streaming replication slot {}", slot.active_pid, options.slot)
      .fix("{}", kFix);
}

Result<> own_publication(Connection& connection, const PublicationState& state, const Options& options) {
  const bool recorded =
      state.owner && state.owner->cluster_id == options.owner.cluster_id && state.source == options.spec.name;
  const bool is_current = recorded && *state.owner == options.owner && state.tables == options.spec.tables;
  if (state.exists && (!state.owner || is_current)) return {};
  const std::string create =
      fmt::format("create publication {} with ({}, publish_via_partition_root = true{}); ",
                  quote_name(options.publication), kAllOperations, generated_columns_option(connection));
  const Result<Rows> done = connection.run((state.exists ? "" : create) + comment_sql(options, state.names));
  // A source can run on a publication that has been given to another role.
  if (!done && recorded && connection.sqlstate() == "42501") return {};
  if (!done) return base::within(done.error(), "cannot create publication {}", options.publication);
  return {};
}

Result<> record_names(Connection& connection, const PublicationState& state, const Options& options,
                      const base::Json& names) {
  if (state.names == names) return {};
  const Result<Rows> done = connection.run("set local lock_timeout = '200ms'; " + comment_sql(options, names));
  // The log has the names too, and the next catalog scan tries again.
  return done || !connection.sqlstate().empty() ? Result<>() : base::Failure(done.error());
}

std::optional<TableProblem> publishing_problem(const TableFacts& table, const Options& options, bool managed) {
  if (table.published || (managed && table.owned)) return std::nullopt;
  // Without ONLY, its children would be published too, though they may be excluded or have no identity.
  const std::string sql = fmt::format("ALTER PUBLICATION {} ADD TABLE {}{};", quote_name(options.publication),
                                      table.schema.has_children ? "ONLY " : "",
                                      quote_name(table.schema.name.schema, table.schema.name.table));
  const std::string name = table.schema.name.text();
  base::Failure failure = managed ? base::fail("only the owner of table {} can publish it", name)
                                  : base::fail("table {} is not listed in publication {}", name, options.publication);
  return TableProblem{std::move(failure).fix("have an administrator run {}", sql).error()};
}

Result<bool> sync_publication(Connection& connection, const Options& options,
                              std::span<const TableFacts* const> tables) {
  constexpr size_t kTablesAtOnce = 200;
  std::set<Oid> wanted;
  std::vector<const TableFacts*> added;
  for (const TableFacts* facts : tables) {
    const TableFacts& table = *facts;
    if (publishing_problem(table, options, true)) continue;
    wanted.insert(table.relation.oid);
    if (!table.published) added.push_back(&table);
  }
  for (size_t at = 0; at < added.size(); at += kTablesAtOnce)
    WT_TRY(add_tables(connection, options, std::span(added).subspan(at, std::min(kTablesAtOnce, added.size() - at))));
  bool changed = !added.empty();
  WT_ASSIGN(const Rows members, connection.run("select prrelid, prrelid::regclass from pg_publication_rel r "
                                               "join pg_publication p on p.oid = r.prpubid where pubname = $1",
                                               {options.publication}));
  for (int row = 0; row < members.size(); ++row) {
    const auto oid = static_cast<Oid>(members.number(row, 0));
    if (wanted.contains(oid)) continue;
    changed = true;
    base::log_info("source {}: taking table {} out of the publication", options.spec.name, members.view(row, 1));
    WT_TRY(alter_unless_locked(connection, options, oid, "drop table only " + members.text(row, 1)));
  }
  return changed;
}

}  // namespace connectors::postgres
