#pragma once

#include <span>

#include "schemas/avro/schema.h"
#include "schemas/registry/call.h"
#include "schemas/registry/state.h"

/// What reads and writes both ask about a subject's versions.
namespace schemas::registry {

/// The schema that a call brings.
struct GivenSchema {
  static Refusable<GivenSchema> parse(std::string_view text, avro::Strictness strictness);

  avro::Schema schema;
  std::string guid;  ///< A digest of its normal form.
};

/// The numbers of the subject's versions. There is at least one.
Refusable<std::vector<int32_t>> versions_of(const State& state, const std::string& subject, bool with_deleted);

/// The number of the version that `wanted` names, which may be Call::kLatest.
Refusable<int32_t> find_version(const State& state, const std::string& subject, int32_t wanted, bool with_deleted);

/// The newest version that has that schema.
std::optional<int32_t> version_with(const State& state, const std::string& subject, std::string_view guid,
                                    bool with_deleted);

/// How `schema` breaks the subject's level, if it were to follow `versions`, which are in rising order.
std::optional<std::string> incompatibility(const State& state, const std::string& subject, const avro::Schema& schema,
                                           std::span<const int32_t> versions);

/// A version as the protocol gives it.
base::Json version_json(const State& state, const std::string& subject, int32_t number, bool with_new_fields);

}  // namespace schemas::registry
