#pragma once

#include "base/postgres.h"
#include "connectors/postgres/fingerprint.h"
#include "connectors/postgres/options.h"
#include "connectors/postgres/pgoutput.h"

/// Reads the source's tables from its catalog.
namespace connectors::postgres {

/// Why a table cannot be captured.
struct TableProblem {
  base::Error error;
  std::string sql;  ///< Mends it, if a statement can.
};

struct TableFacts {
  schemas::TableSchema schema;  ///< Without its version, topic and partitions.
  Relation relation;            ///< What the stream says of a table in this shape.
  Fingerprint fingerprint;
  bool partitioned = false;
  bool published = false;
  bool owned = false;  ///< By our role, which may then publish it.
  std::optional<TableProblem> problem;
  /// Gives the table, and each of its partitions, replica identity FULL.
  std::string full_identity_sql;
};

/// The tables that the source selects, or the one with OID `only`. Run it in a repeatable-read transaction.
base::Result<std::vector<TableFacts>> describe_tables(base::pg::Connection& connection, const Options& options,
                                                      Oid only = 0);

/// describe_tables() in a transaction of its own.
base::Result<std::vector<TableFacts>> survey_tables(base::pg::Connection& connection, const Options& options,
                                                    Oid only = 0);

/// A short text that changes whenever a survey's result may have.
base::Result<std::string> catalog_digest(base::pg::Connection& connection);

/// The schema of a table as the stream describes it, for when the catalog has moved on. `known` is the last one logged.
base::Result<schemas::TableSchema> describe_relation(base::pg::Connection& connection, const Relation& relation,
                                                     const schemas::TableSchema* known);

}  // namespace connectors::postgres
