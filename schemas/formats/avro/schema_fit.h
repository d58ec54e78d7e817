#pragma once

#include "schemas/avro/schema.h"

/// Compares a schema that records have been written with to the one that a table would get now. At least one of the
/// two must be Waltide's own, so that no type lies within itself.
namespace schemas::avro {

enum class Fit {
  kOther,     ///< It is for other values, or gives their bytes another meaning.
  kNarrower,  ///< It holds some of the values, as an int does of a long's.
  kWhole,     ///< It holds them all.
};

/// Fields go by their places, and not by their names.
Fit fit_of(const Type& held, const Type& wanted);

/// Whether the fields of two records have the same names, in the same order.
bool has_same_fields(const Type& held, const Type& wanted);

/// Whether a reader gets the same from both. Registries differ in how they spell a schema and its properties.
bool reads_alike(const Type& first, const Type& second);

/// Such as "id int, region string".
std::string describe_fields(const Type& record);

}  // namespace schemas::avro
