#pragma once

namespace schemas {

/// How a single column becomes a record's key or value. Each is as with Kafka Connect's converter of that name.
enum class Converter {
  kString,  ///< The value's text, or the bytes of a bytea.
  kJson,
  kJsonWithSchema,
};

}  // namespace schemas
