#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <stop_token>

#include "sinks/database/options.h"
#include "sinks/database/session_wait.h"
#include "sinks/database/sql/dialect.h"

namespace sinks::database {

/// A query's result, as text.
using TextRows = std::vector<std::vector<Parameter>>;

/// What the last statement that failed ran into.
enum class Fault {
  kOther,
  kUnique,
  kForeignKey,
  kConstraint,  ///< Any other that a row broke.
  kIdentity,    ///< A column that is always generated cannot be set.
  kValue,       ///< A value is not of its column's type.
};

/// The DDL that takes a table to a new shape, in the order in which it is done. Indexes are of the new columns.
struct Alteration {
  std::optional<FoundTable::Unique> old_key;  ///< To be dropped.
  std::vector<std::string> dropped;
  std::vector<std::pair<std::string, std::string>> renamed;  ///< All at once, so one may take another's name.
  std::vector<size_t> retyped;
  std::vector<size_t> added;
  bool add_key = false;
  std::vector<size_t> widened;  ///< Those of `retyped` that keep their values.
  /// Those of `added` that the target must itself give their missing values. It is empty unless the dialect has the
  /// source's SQL.
  std::vector<size_t> defaulted;

  /// `renamed` as steps to take in turn.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> renames_in_turn() const;

  [[nodiscard]] bool empty() const {
    return !old_key && dropped.empty() && renamed.empty() && retyped.empty() && added.empty() && !add_key;
  }
};

/// The types that the sink already manages. The value says whether the type is to be replaced if it differs.
using KnownTypes = std::map<schemas::TableName, bool>;

/// An index, constraint or other schema object that a table should have, and does not.
struct UnbuiltObject {
  std::string what;
  std::string reason;    ///< Empty until it has been tried.
  bool pending = false;  ///< The sink is still going to make it.
  std::string sql;       ///< What makes it, if that is known.
};

/// A table as the target has it, and as the source has.
struct TablePair {
  const Table* table = nullptr;
  const schemas::TableSchema* source = nullptr;
};

struct BuildScope {
  std::vector<const Table*> tables;
  std::set<const Table*> loading;  ///< Those of them that are still being copied. Only their deferred keys are built.
  bool is_whole = false;           ///< They are all of the sink's tables.
};

struct BuildProgress {
  std::set<schemas::TableName> changed;                  ///< The tables whose entries in the catalog have changed.
  bool is_unfinished = false;                            ///< Some objects are still to be built.
  std::map<schemas::TableName, base::Error> key_errors;  ///< Why deferred keys have failed. They are tried again.
};

/// One connection to a database that a sink keeps. It does what differs between databases, and knows nothing of the
/// log. For one thread at a time.
class Target {
 public:
  using Visitor = std::function<base::Result<>(schemas::Row)>;

  virtual ~Target() = default;

  [[nodiscard]] virtual const Dialect& dialect() const = 0;

  virtual base::Result<TextRows> query(const Statement& statement) = 0;
  /// Runs them in as few round trips as it can, and gives how many rows each one matched.
  virtual base::Result<std::vector<int64_t>> run(std::span<const Statement> statements) = 0;
  /// Streams a query's rows. After an error the connection is of no further use.
  virtual base::Result<> scan(const std::string& sql, size_t columns, const Visitor& visit) = 0;
  [[nodiscard]] virtual Fault fault() const = 0;

  /// How to find out what this session waits for. Null if the database cannot tell.
  [[nodiscard]] virtual InspectSession inspector() const { return nullptr; }

  /// Call once, before the rest.
  virtual void configure(const Options& /*options*/) {}
  /// Fails if the database is the writer's source.
  virtual base::Result<> check_origin(const Writer& /*writer*/) { return {}; }
  /// Makes this the only session that works under `name`, terminating any other if the database allows that. False if
  /// the other session is still sending statements, which means that it belongs to a live process.
  virtual base::Result<bool> take_over_session(const std::string& name) = 0;
  /// Waits until no other transaction holds the lock of that name, and holds it until this one ends.
  virtual base::Result<> lock_exclusive(const std::string& name) = 0;
  /// Call in a transaction, before any savepoint and before it uses the table's rows.
  enum class Use { kRead, kWrite, kWriteWhileCopying };
  virtual base::Result<> prepare_access(const Table& /*table*/, Use /*use*/) { return {}; }
  virtual base::Result<> commit() = 0;
  virtual base::Result<> rollback() = 0;

  /// The fastest way to insert many rows. It fails if one exists already.
  virtual base::Result<> insert_rows(const Table& table, std::span<const schemas::Row> rows) = 0;
  /// Inserts or overwrites complete rows. False if the target has no such operation for the table.
  virtual base::Result<bool> upsert_rows(const Table& /*table*/, std::span<const schemas::Row> /*rows*/) {
    return false;
  }
  /// Runs a statement that joins all rows of two tables.
  virtual base::Result<int64_t> run_join(const Statement& statement) { return run_one(statement); }

  virtual base::Result<FoundTable> find(const schemas::TableName& name) = 0;
  /// Fails if something about the table would change what the sink writes. `source` is the table as the source has it.
  virtual base::Result<> validate_table(const Table& table, const schemas::TableSchema& source,
                                        const Writer& writer) = 0;
  /// The same two for many tables, in as few round trips as it can. The second says which of them pass.
  virtual base::Result<std::vector<FoundTable>> find_all(std::span<const schemas::TableName> names);
  virtual base::Result<std::vector<bool>> validate_all(std::span<const TablePair> tables, const Writer& writer);

  /// DDL runs in the open transaction. Where that commits it, a new one is begun.
  virtual base::Result<> create(const Table& table) = 0;
  /// `before` is the table's last shape, or null. False if values could not be kept.
  virtual base::Result<bool> alter(const Table* before, const Table& table, const Alteration& alteration) = 0;
  /// `table` is `before` under its new name, which is free.
  virtual base::Result<> rename(const Table& before, const Table& table);
  /// Makes an empty table with the key columns of `table`, without committing the open transaction.
  virtual base::Result<> create_seen_keys(const Table& seen_keys, const Table& table) = 0;
  /// The table is gone once the open transaction has committed.
  virtual base::Result<> drop_seen_keys(const schemas::TableName& seen_keys) = 0;
  /// Outside any transaction, has the planner's statistics of the table gathered.
  virtual base::Result<> analyze(const Table& table) { return execute("analyze " + dialect().quote_table(table.name)); }
  /// Whether the table has a check or a foreign key of that name. PostgreSQL's are compared by their definitions.
  virtual base::Result<bool> has_constraint(const Table& /*table*/, const std::string& /*name*/) { return false; }
  /// Drops what only this kind of target keeps beside the state tables, once those are gone.
  virtual base::Result<> drop_own_tables() {
    return execute("drop table if exists " + dialect().quote_table(dialect().target_name({"waltide", "unbuilt"})));
  }

  /// The rest is for a database that has PostgreSQL's types, constraints and indexes.

  /// Makes the table's types, and adds the labels and fields that they lack. Fails at one that differs otherwise,
  /// unless it is `known`.
  virtual base::Result<> prepare_types(const schemas::TableSchema& /*table*/, const KnownTypes& /*known*/) {
    return {};
  }
  /// create(), secure_rows() where the source has it, and plan_schema_objects(), for many tables in a few round trips.
  /// False if it has done none of it. The caller then goes table by table, and so learns what is wrong.
  virtual base::Result<bool> create_all(std::span<const Table> /*tables*/) { return false; }
  /// Turns row security on for a table of the sink's role, which hides its rows from others until it has policies.
  virtual base::Result<> secure_rows(const schemas::TableName& /*table*/) { return {}; }
  /// For a table that the sink created: drops the schema objects that it should no longer have, and records new ones as
  /// pending.
  virtual base::Result<> plan_schema_objects(const Table* /*before*/, const Table& /*table*/) { return {}; }
  /// Builds some of the pending schema objects of these tables, outside any transaction. Large indexes are built in the
  /// background, over connections of their own. A table whose key is deferred must not be written from then on, until
  /// it has its key.
  virtual base::Result<BuildProgress> build_schema_objects(const BuildScope& /*scope*/) { return {}; }
  /// Whether a build in the background has ended, so that build_schema_objects() has something to do.
  [[nodiscard]] virtual bool has_finished_a_build() const { return false; }
  /// Outside any transaction, drops the primary key of a table that is being loaded, and records it as pending. False
  /// if it has left the key as it is.
  virtual base::Result<bool> defer_key(const Table& /*table*/) { return false; }
  /// Outside any transaction, stops all tables but the `live` ones from inheriting from `parents`. A table that the
  /// source no longer has stays in the target, where its rows must not show in its parent's.
  virtual base::Result<> detach_dropped_children(std::span<const schemas::TableName> /*parents*/,
                                                 std::span<const schemas::TableName> /*live*/) {
    return {};
  }
  /// Outside any transaction, drops the foreign keys from and to the tables that the source no longer sends, until it
  /// sends them again. False if a lock is in the way.
  virtual base::Result<bool> release_leftovers(const std::set<schemas::TableName>& /*leftovers*/) { return true; }
  /// For `schema: full`, outside any transaction: restores what the target lacks of the source's schema, with these
  /// tables that are new to the sink. Unless it `is_needed`, it does so only for a reason that it knows of. True if it
  /// has.
  virtual base::Result<bool> restore_schema(const std::set<schemas::TableName>& /*new_tables*/, bool /*is_needed*/) {
    return false;
  }
  /// Likewise, gives a partitioned table a place for the rows that fit none of its partitions. False if it has one.
  virtual base::Result<bool> add_default_partitions(const Table& /*table*/) { return false; }
  /// With `at_cutover`, those that were held back until then become pending.
  virtual base::Result<std::vector<UnbuiltObject>> unbuilt(std::span<const Table* const> /*tables*/,
                                                           bool /*at_cutover*/) {
    return {};
  }
  /// Drops a constraint for now, if the row that it rejected with `error` may be valid. False if it did nothing.
  virtual base::Result<bool> relax_constraint(const Table& /*table*/, Fault /*fault*/, const base::Error& /*error*/,
                                              bool /*sweeping*/) {
    return false;
  }

  base::Result<int64_t> run_one(const Statement& statement);
  base::Result<> execute(std::string sql);
  base::Result<bool> has_rows(const Statement& statement);
  base::Result<> begin_reading() { return execute("begin"); }
  base::Result<> begin() { return execute(dialect().begin()); }
};

/// A visitor that appends each row to `text_rows`, which must outlive it.
Target::Visitor collect_into(TextRows& text_rows);

using OpenTarget = std::function<base::Result<std::unique_ptr<Target>>(const std::stop_token&)>;

}  // namespace sinks::database
