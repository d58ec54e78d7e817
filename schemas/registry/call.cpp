#include "schemas/registry/call.h"

#include <algorithm>

#include "base/net/url.h"
#include "base/text/text.h"
#include "base/text/utf8.h"

namespace schemas::registry {
namespace {

struct Route {
  std::string_view method;
  std::string_view pattern;
  Operation operation;
};

constexpr Route kRoutes[] = {
    {"GET", "", Operation::kRoot},
    {"GET", "contexts", Operation::kListContexts},
    {"GET", "schemas", Operation::kListSchemas},
    {"GET", "schemas/types", Operation::kListTypes},
    {"GET", "schemas/guids/{guid}", Operation::kGetSchema},
    {"GET", "schemas/ids/{id}", Operation::kGetSchema},
    {"GET", "schemas/ids/{id}/schema", Operation::kGetSchemaText},
    {"GET", "schemas/ids/{id}/subjects", Operation::kListSchemaSubjects},
    {"GET", "schemas/ids/{id}/versions", Operation::kListSchemaVersions},
    {"GET", "subjects", Operation::kListSubjects},
    {"POST", "subjects/{subject}", Operation::kLookUp},
    {"DELETE", "subjects/{subject}", Operation::kDeleteSubject},
    {"GET", "subjects/{subject}/versions", Operation::kListVersions},
    {"POST", "subjects/{subject}/versions", Operation::kRegister},
    {"GET", "subjects/{subject}/versions/{version}", Operation::kGetVersion},
    {"DELETE", "subjects/{subject}/versions/{version}", Operation::kDeleteVersion},
    {"GET", "subjects/{subject}/versions/{version}/schema", Operation::kGetVersionText},
    {"GET", "subjects/{subject}/versions/{version}/referencedby", Operation::kListReferrers},
    {"POST", "compatibility/subjects/{subject}/versions", Operation::kTestCompatibility},
    {"POST", "compatibility/subjects/{subject}/versions/{version}", Operation::kTestCompatibility},
    {"GET", "config", Operation::kGetLevel},
    {"PUT", "config", Operation::kSetLevel},
    {"DELETE", "config", Operation::kUnsetLevel},
    {"GET", "config/{subject}", Operation::kGetLevel},
    {"PUT", "config/{subject}", Operation::kSetLevel},
    {"DELETE", "config/{subject}", Operation::kUnsetLevel},
    {"GET", "mode", Operation::kGetMode},
    {"PUT", "mode", Operation::kSetMode},
    {"GET", "mode/{subject}", Operation::kGetMode},
    {"PUT", "mode/{subject}", Operation::kSetMode},
    {"DELETE", "mode/{subject}", Operation::kUnsetMode},
};

using Segments = std::vector<std::string_view>;

Segments segments_of(std::string_view path) {
  Segments segments = base::split(path, '/');
  std::erase(segments, "");
  return segments;
}

/// There is only the default context, which a name may spell out. `:*:` stands for all contexts.
std::string without_context(std::string name) {
  if (name.starts_with(":.:") || name.starts_with(":*:")) name.erase(0, 3);
  return name;
}

Refusable<> read_segment(Call& call, std::string_view part, std::string text) {
  if (part == "{subject}") {
    call.subject = without_context(std::move(text));
    return check_subject(call.subject);
  }
  if (part == "{version}") {
    call.version = base::to_lower(text) == "latest" ? Call::kLatest : base::parse_number<int32_t>(text).value_or(0);
    if (*call.version < 1 && *call.version != Call::kLatest)
      return refuse(Code::kInvalidVersion, "a version is a number from 1 to {}, or \"latest\"", INT32_MAX);
  } else if (part == "{id}") {
    call.id = base::parse_number<int32_t>(text);
    if (!call.id) return refuse(Code::kNoSuchSchema, "a schema's id is a number from 1 to {}", INT32_MAX);
  } else if (part == "{guid}") {
    call.guid = base::to_lower(text);
  }
  return {};
}

void read_query(Call& call, const base::Json& query) {
  const auto is_on = [&](std::string_view key) { return base::to_lower(query[key].text()) == "true"; };
  call.subject_prefix = without_context(query["subjectPrefix"].text());
  call.offset = base::parse_number<size_t>(query["offset"].text()).value_or(0);
  call.limit = base::parse_number<size_t>(query["limit"].text()).value_or(SIZE_MAX);
  call.only_deleted = is_on("deletedOnly");
  call.with_deleted = is_on("deleted") || call.only_deleted;
  call.only_latest = is_on("latestOnly");
  call.is_permanent = is_on("permanent");
  call.is_forced = is_on("force");
  call.is_verbose = is_on("verbose");
  call.inherits = is_on("defaultToGlobal");
}

/// Clients send null, or an empty list or object, for what they do not use.
bool says_something(const base::Json& value) {
  return !value.text().empty() || std::ranges::any_of(value.items(), says_something);
}

Refusable<> read_schema_body(Call& call, const base::Json& body) {
  if (const std::string& type = body["schemaType"].text(); !type.empty() && type != "AVRO") {
    return refuse(Code::kInvalidSchema, "this registry holds only Avro schemas, and not {}",
                  base::abbreviate(type, 40));
  }
  if (says_something(body["references"])) {
    return refuse(Code::kInvalidSchema, "this registry has no references. Define the types in the schema itself");
  }
  // A rule may be there to encrypt a field, so it must not be dropped in silence.
  for (const std::string_view key : {"metadata", "ruleSet", "schemaTagsToAdd", "schemaTagsToRemove"}) {
    if (says_something(body[key])) return refuse(Code::kInvalidSchema, "this registry does not keep \"{}\"", key);
  }
  if (body["schema"].type() != base::Json::Type::kString) {
    return refuse(Code::kInvalidSchema, "the request needs a \"schema\", which is a string with the schema's JSON");
  }
  call.schema = body["schema"].text();
  if (call.operation != Operation::kRegister) return {};
  // Clients leave these two open with null, 0 or -1.
  for (const auto& [key, target] : {std::pair("id", &call.id), std::pair("version", &call.version)}) {
    const std::optional<int32_t> number = body[key].is_null() ? 0 : base::parse_number<int32_t>(body[key].text());
    if (!number) return refuse(Code::kInvalidSchema, "\"{}\" must be a number up to {}", key, INT32_MAX);
    if (*number > 0) *target = number;
  }
  return {};
}

Refusable<> read_level_body(Call& call, const base::Json& body) {
  for (const std::string_view key :
       {"alias", "compatibilityGroup", "defaultMetadata", "overrideMetadata", "defaultRuleSet", "overrideRuleSet"}) {
    if (says_something(body[key])) return refuse(Code::kNotPermitted, "this registry has no setting \"{}\"", key);
  }
  call.settings.level = level_named(body["compatibility"].text());
  // Schemas are always compared in their normal form.
  if (call.settings.level || (body["compatibility"].is_null() && body["normalize"].boolean())) return {};
  return refuse(Code::kInvalidLevel,
                "\"compatibility\" must be NONE, BACKWARD, FORWARD or FULL, or one of the last three with _TRANSITIVE");
}

}  // namespace

Refusable<> check_subject(std::string_view subject) {
  const bool has_control = std::ranges::any_of(subject, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; });
  if (!subject.empty() && subject.size() <= kMaxSubjectBytes && !has_control && base::is_utf8(subject)) return {};
  return refuse(Code::kInvalidSubject, "a subject is 1 to {} bytes of UTF-8, without control characters",
                kMaxSubjectBytes);
}

Refusable<Call> Call::parse(std::string_view method, std::string_view path, const base::Json& query) {
  const Segments segments = segments_of(path);
  const auto fits = [](std::string_view part, std::string_view segment) { return part[0] == '{' || part == segment; };
  bool is_known_path = false;
  for (const Route& route : kRoutes) {
    const Segments parts = segments_of(route.pattern);
    if (!std::ranges::equal(parts, segments, fits)) continue;
    is_known_path = true;
    if (route.method != (method == "HEAD" ? "GET" : method)) continue;
    Call call{.operation = route.operation};
    for (size_t at = 0; at < parts.size(); ++at) {
      if (auto read = read_segment(call, parts[at], base::percent_decoded(segments[at])); !read)
        return std::unexpected(read.error());
    }
    read_query(call, query);
    return call;
  }
  if (is_known_path) return refuse(Code::kWrongMethod, "that route of the registry takes another method");
  return refuse(Code::kNoSuchRoute, "the registry has no such route");
}

Refusable<> Call::read_body(std::string_view body) {
  using enum Operation;
  const bool has_schema = operation == kRegister || operation == kLookUp || operation == kTestCompatibility;
  if (!has_schema && operation != kSetLevel && operation != kSetMode) return {};
  const base::Result<base::Json> json = base::Json::parse(body);
  if (!json || json->type() != base::Json::Type::kObject)
    return refuse(Code::kBadRequest, "the request is not a JSON object");
  if (has_schema) return read_schema_body(*this, *json);
  if (operation == kSetLevel) return read_level_body(*this, *json);
  settings.mode = mode_named((*json)["mode"].text());
  if (!settings.mode) return refuse(Code::kInvalidMode, "\"mode\" must be READWRITE, READONLY or IMPORT");
  return {};
}

}  // namespace schemas::registry
