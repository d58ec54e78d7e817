#pragma once

#include <memory>
#include <span>

#include "schemas/avro/schema.h"

namespace schemas::avro {

/// Kafka Connect's converter writes a map whose keys are not strings as an array of records of this name. JSON has an
/// array of two items for each.
inline constexpr std::string_view kMapEntryName = "io.confluent.connect.avro.MapEntry";

/// The greatest integer that the type holds. Kafka Connect marks some ints as shorter, and cuts what exceeds that.
int64_t greatest_integer(const Type& type);

/// Turns the JSON that an event format has written into Avro's binary encoding. It refuses a value that the type does
/// not hold, and never changes one.
///
/// Bytes are in base64, and NaN and the infinities are strings. An object's members are in the order of its record's
/// fields, and a missing one is null. A union gets its first branch that is not null. For one thread.
class JsonConverter {
 public:
  JsonConverter();
  ~JsonConverter();

  /// `json` is an object or an array. After a failure, `out` may have some of it.
  base::Result<> append(std::string& out, const Type& type, std::string_view json);

  /// For a key, whose schema can be older than its columns. The members are called `labels`, whatever the fields are.
  /// A number must also keep to the limits in its type's properties, and a string can hold an array's JSON.
  base::Result<> append_key(std::string& out, const Type& type, std::string_view json,
                            std::span<const std::string> labels);

 private:
  class Walker;

  std::unique_ptr<Walker> walker_;
};

}  // namespace schemas::avro
