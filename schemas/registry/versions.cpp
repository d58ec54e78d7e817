#include "schemas/registry/versions.h"

#include <algorithm>
#include <ranges>

#include "base/text/encoding.h"
#include "schemas/avro/compatibility.h"

namespace schemas::registry {

Refusable<GivenSchema> GivenSchema::parse(std::string_view text, avro::Strictness strictness) {
  const base::Result<avro::Schema> schema = avro::Schema::parse(text, strictness);
  if (!schema) {
    return refuse(text.size() > avro::kMaxSchemaBytes ? Code::kSchemaTooLarge : Code::kInvalidSchema,
                  "invalid Avro schema: {}", schema.error().text());
  }
  std::string hex;
  base::append_hex(hex, base::sha256(schema->normal_form()));
  const std::string guid = fmt::format("{}-{}-{}-{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(12, 4),
                                       hex.substr(16, 4), hex.substr(20, 12));
  return GivenSchema{*schema, guid};
}

Refusable<std::vector<int32_t>> versions_of(const State& state, const std::string& subject, bool with_deleted) {
  std::vector<int32_t> numbers = state.subject(subject).numbers(with_deleted);
  if (numbers.empty()) return refuse(Code::kNoSuchSubject, "there is no subject '{}'", subject);
  return numbers;
}

Refusable<int32_t> find_version(const State& state, const std::string& subject, int32_t wanted, bool with_deleted) {
  const auto numbers = versions_of(state, subject, with_deleted);
  if (!numbers) return std::unexpected(numbers.error());
  if (wanted == Call::kLatest) return numbers->back();
  if (std::ranges::binary_search(*numbers, wanted)) return wanted;
  return refuse(Code::kNoSuchVersion, "subject '{}' has no version {}", subject, wanted);
}

std::optional<int32_t> version_with(const State& state, const std::string& subject, std::string_view guid,
                                    bool with_deleted) {
  std::optional<int32_t> newest;
  for (const auto& [number, version] : state.subject(subject).versions) {
    if ((with_deleted || !version.is_deleted) && state.schema(version.id)->guid == guid) newest = number;
  }
  return newest;
}

std::optional<std::string> incompatibility(const State& state, const std::string& subject, const avro::Schema& schema,
                                           std::span<const int32_t> versions) {
  using enum Level;
  const Level level = state.level_of(subject);
  if (level == kNone || versions.empty()) return std::nullopt;
  if (level == kBackward || level == kForward || level == kFull) versions = versions.last(1);
  for (const int32_t number : std::views::reverse(versions)) {
    const int32_t id = state.subject(subject).versions.at(number).id;
    const auto earlier = avro::Schema::parse(state.schema(id)->text, avro::Strictness::kLenient);
    if (!earlier) return fmt::format("version {} cannot be parsed: {}", number, earlier.error().message);
    if (level != kForward && level != kForwardTransitive) {
      if (const auto why = avro::why_unreadable(schema, *earlier))
        return fmt::format("the new schema cannot read the data of version {}: {}", number, *why);
    }
    if (level != kBackward && level != kBackwardTransitive) {
      if (const auto why = avro::why_unreadable(*earlier, schema))
        return fmt::format("version {} cannot read the data of the new schema: {}", number, *why);
    }
  }
  return std::nullopt;
}

base::Json version_json(const State& state, const std::string& subject, int32_t number, bool with_new_fields) {
  const Version& version = state.subject(subject).versions.at(number);
  const StoredSchema& schema = *state.schema(version.id);
  base::Json json =
      base::Json::object({{"subject", subject}, {"version", number}, {"id", version.id}, {"schema", schema.text}});
  if (with_new_fields) {
    json.add("guid", schema.guid);
    json.add("schemaType", "AVRO");
    json.add("deleted", version.is_deleted);
  }
  return json;
}

}  // namespace schemas::registry
