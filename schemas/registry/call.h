#pragma once

#include <cstdint>

#include "base/text/json.h"
#include "schemas/registry/refusal.h"
#include "schemas/registry/settings.h"

namespace schemas::registry {

inline constexpr size_t kMaxSubjectBytes = 1000;

enum class Operation {
  kRoot,
  kListTypes,
  kListContexts,
  kListSchemas,
  kListSubjects,
  kGetSchema,
  kGetSchemaText,
  kListSchemaSubjects,
  kListSchemaVersions,
  kListVersions,
  kGetVersion,
  kGetVersionText,
  kListReferrers,
  kLookUp,
  kTestCompatibility,
  kGetLevel,
  kGetMode,
  // Those from here on may change something.
  kRegister,
  kDeleteSubject,
  kDeleteVersion,
  kSetLevel,
  kUnsetLevel,
  kSetMode,
  kUnsetMode,
};

/// A request of Confluent's REST protocol.
struct Call {
  static constexpr int32_t kLatest = -1;

  /// `path` is what follows /registry, still percent-encoded. `query` is a JSON object of strings.
  static Refusable<Call> parse(std::string_view method, std::string_view path, const base::Json& query);
  /// Adds what the body of a POST or a PUT says.
  Refusable<> read_body(std::string_view body);

  [[nodiscard]] bool is_write() const { return operation >= Operation::kRegister; }

  Operation operation = Operation::kRoot;
  std::string subject;  ///< Empty if it is not about one.
  std::optional<int32_t> version;
  std::optional<int32_t> id;
  std::string guid;
  std::string schema;
  Settings settings;

  std::string subject_prefix;
  size_t offset = 0;
  size_t limit = SIZE_MAX;
  bool with_deleted = false;
  bool only_deleted = false;
  bool only_latest = false;
  bool is_permanent = false;
  bool is_forced = false;
  bool is_verbose = false;
  bool inherits = false;  ///< Whether a subject without a setting of its own gives that of the registry.

  /// Old clients fail on a field that they do not know, so new ones say that they do not.
  bool accepts_new_fields = false;
};

Refusable<> check_subject(std::string_view subject);

}  // namespace schemas::registry
