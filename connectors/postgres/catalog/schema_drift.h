#pragma once

/// The shapes that the stream takes a table through. The catalog runs ahead of them, and may not have shown each. No
/// I/O.

#include "connectors/postgres/catalog/drift.h"

namespace connectors::postgres {

/// Whether two schemas differ in nothing but their place in the log.
bool same_shape(const schemas::TableSchema& logged, schemas::TableSchema described);

/// The repair that readers need when the stream moves the table from one shape to the other.
Drift compare_shapes(const schemas::TableSchema& from, const schemas::TableSchema& to);

/// Whether a row has another key in events, and so perhaps another partition.
bool respells_keys(const schemas::TableSchema& from, const schemas::TableSchema& to);

/// Gives the labels of `shape` the names that they have in `other`, but for the one that is now called `except`. False
/// if it changed none. It also changes none if two labels would then be equal.
bool take_labels(schemas::TableSchema& shape, const schemas::TableSchema& other, std::string_view except = {});

/// The same for a shape from the catalog, whose labels the stream may not have reached yet. The stream's shape is
/// `reached`.
void hold_back_labels(schemas::TableSchema& shape, const schemas::TableSchema& reached, std::string_view except = {});

}  // namespace connectors::postgres
