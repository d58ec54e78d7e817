#pragma once

#include "base/postgres/connection.h"
#include "connectors/postgres/catalog/drift.h"
#include "connectors/postgres/catalog/name_history.h"
#include "connectors/postgres/slot/options.h"
#include "connectors/postgres/wal/snapshot.h"

/// Reads the source's tables from its catalog.
namespace connectors::postgres {

/// How many tables one source captures. The partitions of a table do not count.
inline constexpr size_t kMaxTables = 20000;

/// The first version of PostgreSQL that can publish generated columns.
inline constexpr int kGeneratedColumnsVersion = 180000;

/// Why a table cannot be captured.
struct TableProblem {
  /// With the first three, a table that is being captured stays published, so that none of its changes is lost.
  enum class Kind {
    kRowsHidden,     ///< Row security keeps a copy from reading it.
    kNoAccess,       ///< The role may not read it.
    kPartsUnlogged,  ///< Some of its rows are in no WAL.
    kUnpublishable,
    kBlocked,  ///< Whatever the stream has of it would be wrong or a leak, and is left out.
  };

  base::Error error;
  std::string sql;  ///< A statement that fixes it, if there is one.
  Kind kind = Kind::kUnpublishable;
};

struct TableFacts {
  schemas::TableSchema schema;  ///< As the database has it, without a version, topic and partitions.
  schemas::TableSchema logged;  ///< The same schema as events have it, after the column rules.
  Relation relation;            ///< What the stream says of a table in this shape.
  Fingerprint fingerprint;
  ColumnRules rules;
  bool partitioned = false;
  std::set<int32_t> partition_columns;  ///< The numbers of those that decide a row's partition.
  bool published = false;
  bool owned = false;  ///< By our role, which may then publish it.
  std::optional<TableProblem> problem;
  /// Gives the table, and each of its partitions, replica identity FULL. Empty if that would do harm.
  std::string full_identity_sql;
};

struct CatalogScan {
  std::vector<TableFacts> tables;  ///< The tables that the source selects.
  /// The tables that it would select by their present names, each with its other name that `exclude_tables` matches.
  std::map<schemas::TableName, schemas::TableName> withheld;
  NameHistory names;
  std::string digest;  ///< The CatalogDigest's text under the scan's own snapshot.
};

/// It has the tables' columns only if the source hides something.
base::Result<CatalogNames> read_names(base::pg::Connection& connection, const SourceSpec& spec);

/// Reads the catalog in a transaction of its own, and adds what it finds to `names`. The expressions of a table that
/// DDL has locked are left empty.
base::Result<CatalogScan> scan_catalog(base::pg::Connection& connection, const Options& options, NameHistory names);

/// The same for a command that has no log. It takes the name history from `options`, or else from the publication.
base::Result<CatalogScan> scan_catalog(base::pg::Connection& connection, const Options& options);

/// Whether the table has the name and the fingerprint that it was scanned with. Run it in a repeatable-read
/// transaction.
base::Result<bool> is_as_scanned(base::pg::Connection& connection, const Options& options, const TableFacts& table);

/// Fails if a source that has not started yet would have more than kMaxTables. One that is running goes on with the
/// tables that it has, and a scan gives each further one a problem.
base::Result<> check_table_count(size_t selected);

/// Says why the source leaves out a table of CatalogScan::withheld.
base::Error withheld_error(const schemas::TableName& table, const schemas::TableName& excluded_as);

/// The text that stands for a rule in a fingerprint. It does not reveal a hash's key.
std::string rule_fingerprint(const ColumnRule& rule);

/// The schema of a projection's rows in the log. It has old rows even if only the row store supplies them.
schemas::TableSchema logged_schema(const Projection& projection, const SourceSpec& spec);

/// The schema of a table as the stream describes it, for when the catalog has moved on. `known` is the last one logged.
/// The columns get no identities.
base::Result<schemas::TableSchema> describe_relation(base::pg::Connection& connection, const Relation& relation,
                                                     const schemas::TableSchema* known);

}  // namespace connectors::postgres
