#pragma once

#include "schemas/formats/debezium/format.h"
#include "schemas/formats/debezium/types.h"

/// The values that have parts, each given as PostgreSQL's text.
namespace schemas::debezium {

/// Takes the element at the start of `text`, which is in double quotes or runs up to one of `ends`. Nothing for NULL.
std::optional<std::string> take_element(std::string_view& text, std::string_view ends);

void append_hstore(std::string& out, Format::Hstores mode, std::string_view text);

/// For the types from kPoint to kPolygon.
void append_shape(std::string& out, Type::Kind kind, std::string_view text);

/// For PostGIS's geometry and geography.
void append_geometry(std::string& out, std::string_view text);

/// For the types from kVector to kSparseVector.
void append_vector(std::string& out, Type::Kind kind, std::string_view text);

}  // namespace schemas::debezium
