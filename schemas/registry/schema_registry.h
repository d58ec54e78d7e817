#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"

namespace schemas::registry {

/// One version of a subject.
struct SubjectVersion {
  int32_t version = 0;
  int32_t id = 0;
  std::string schema;  ///< Its JSON text.

  bool operator==(const SubjectVersion&) const = default;
};

/// A schema registry as sources and readers use it: the built-in one, or one that is reached by HTTP. Calls block. An
/// error is transient if the registry could not be reached. Thread-safe.
class SchemaRegistry {
 public:
  virtual ~SchemaRegistry() = default;

  /// Makes `schema` a version of `subject`, unless it is one already, and gives its id. It is a permanent error if the
  /// schema is invalid, or breaks the subject's compatibility level.
  virtual base::Result<int32_t> register_schema(const std::string& subject, const std::string& schema) = 0;
  /// The schema's JSON text. None if the registry has no such id.
  virtual base::Result<std::optional<std::string>> schema_by_id(int32_t id) = 0;
  /// None if there is no such subject.
  virtual base::Result<std::optional<SubjectVersion>> latest_version(const std::string& subject) = 0;
};

}  // namespace schemas::registry
