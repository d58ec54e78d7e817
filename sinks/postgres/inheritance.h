#pragma once

#include "sinks/database/target.h"

/// The links between a PostgreSQL target's tables and those that they inherit from, which waltide.extras lists.
///
/// The sink migrates each table separately, but PostgreSQL propagates a parent's ALTER to its children, and rejects it
/// on a child. So links are cut before such a change, and stay pending until the tables match again. A table has
/// children only while its schema says `has_children`, which is when its statements say ONLY.
namespace sinks::postgres {

/// Whether creating or dropping a schema object of that kind affects a table's parents or children.
bool affects_inheritance(schemas::SchemaObject::Kind kind);

/// Cuts the links to and from a table, in the open transaction.
base::Result<> cut_links(base::pg::Connection& connection, const std::string& place);

/// Cuts the links to `parents` from all tables but those in `staying`, in the open transaction.
base::Result<> cut_child_links(base::pg::Connection& connection, std::span<const schemas::TableName> parents,
                               std::span<const schemas::TableName> staying);

/// Holds back the links from `tables` that do not lead to one of `parents`, and releases the others. Both are
/// PostgreSQL arrays of table names, as in the column `place`.
base::Result<> hold_orphans(base::pg::Connection& connection, const std::string& tables, const std::string& parents);

/// Fails if a table inherits from this one through a link that the sink did not make, or must cut.
base::Result<> validate_children(base::pg::Connection& connection, const database::Table& table);

}  // namespace sinks::postgres
