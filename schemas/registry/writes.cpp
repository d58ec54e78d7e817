#include "schemas/registry/writes.h"

#include <algorithm>

#include "schemas/registry/versions.h"

namespace schemas::registry {
namespace {

using base::Json;

Change change_of(const State& state, const Call& call, Change::Kind kind) {
  return {kind, call.subject, state.revision(call.subject), state.subject(call.subject).settings};
}

std::unexpected<Refusal> read_only(const Call& call) {
  return refuse(Code::kNotPermitted, "{} is in the mode READONLY. Set it to READWRITE first",
                call.subject.empty() ? "the registry" : fmt::format("subject '{}'", call.subject));
}

/// The version that a registration asks for, if the subject has it already.
std::optional<int32_t> registered_version(const State& state, const Call& call, const std::string& guid) {
  const auto& versions = state.subject(call.subject).versions;
  const auto number = call.version ? call.version : version_with(state, call.subject, guid, false);
  const auto found = number ? versions.find(*number) : versions.end();
  if (found == versions.end() || found->second.is_deleted) return std::nullopt;
  const int32_t id = found->second.id;
  return state.schema(id)->guid == guid && call.id.value_or(id) == id ? number : std::nullopt;
}

Refusable<> check_import(const State& state, const Call& call, const GivenSchema& given, int32_t number) {
  if (!call.id) {
    return refuse(
        Code::kNotPermitted,
        "subject '{}' is in the mode IMPORT, so a schema needs an \"id\". Set it to READWRITE once the import "
        "is done",
        call.subject);
  }
  if (const StoredSchema* holder = state.schema(*call.id); holder != nullptr && holder->guid != given.guid) {
    return refuse(Code::kIdDoesNotMatch, "the id {} belongs to another schema, and no id is used twice", *call.id);
  }
  if (state.subject(call.subject).versions.contains(number)) {
    return refuse(Code::kNotPermitted, "subject '{}' has another version {} already", call.subject, number);
  }
  return {};
}

Refusable<> check_new_version(const State& state, const Call& call, int32_t next) {
  if (call.id) return refuse(Code::kNotPermitted, "only a subject in the mode IMPORT takes a schema with an \"id\"");
  if (call.version.value_or(next) != next) {
    return refuse(Code::kInvalidSchema, "the next version of subject '{}' is {}, and not {}", call.subject, next,
                  call.version.value_or(0));
  }
  if (state.highest_id() == INT32_MAX) return refuse(Code::kNotPermitted, "the registry has used its highest id");
  const auto given = GivenSchema::parse(call.schema, avro::Strictness::kStrict);
  if (!given) return std::unexpected(given.error());
  const auto why = incompatibility(state, call.subject, given->schema, state.subject(call.subject).numbers(false));
  if (!why) return {};
  return refuse(Code::kIncompatible,
                "the schema is incompatible with subject '{}', whose level is {}: {}. Change the schema, or the level",
                call.subject, name_of(state.level_of(call.subject)), *why);
}

Refusable<Decision> decide_registration(const State& state, const Call& call) {
  const auto given = GivenSchema::parse(call.schema, avro::Strictness::kLenient);
  if (!given) return std::unexpected(given.error());
  if (const std::optional<int32_t> number = registered_version(state, call, given->guid)) {
    Json version = version_json(state, call.subject, *number, true);
    return Decision{.answer = call.accepts_new_fields ? std::move(version) : Json::object({{"id", version["id"]}})};
  }
  const Mode mode = state.mode_of(call.subject);
  if (mode == Mode::kReadOnly) return read_only(call);
  if (state.bytes() + call.schema.size() > kMaxRegistryBytes) {
    return refuse(Code::kNotPermitted, "the registry has reached its limit of {} MiB", kMaxRegistryBytes >> 20);
  }
  const auto& versions = state.subject(call.subject).versions;
  const int32_t last = versions.empty() ? 0 : versions.rbegin()->first;
  if (last == INT32_MAX) return refuse(Code::kNotPermitted, "subject '{}' has used its highest version", call.subject);
  const int32_t number = call.version.value_or(last + 1);
  const Refusable<> allowed =
      mode == Mode::kImport ? check_import(state, call, *given, number) : check_new_version(state, call, last + 1);
  if (!allowed) return std::unexpected(allowed.error());
  Change change = change_of(state, call, Change::Kind::kRegister);
  change.versions = {number};
  change.schema = Json::parse(call.schema)->dump();
  // Other escapes could take it past the limit of a schema's size.
  if (change.schema.size() > call.schema.size()) change.schema = call.schema;
  change.guid = given->guid;
  change.id = call.id;
  return Decision{.change = std::move(change)};
}

Refusable<Decision> decide_subject_deletion(const State& state, const Call& call) {
  const auto all = versions_of(state, call.subject, true);
  if (!all) return std::unexpected(all.error());
  const std::vector<int32_t> live = state.subject(call.subject).numbers(false);
  if (call.is_permanent && !live.empty()) {
    return refuse(Code::kSubjectNotSoftDeleted, "subject '{}' must first be deleted without permanent=true",
                  call.subject);
  }
  if (!call.is_permanent && live.empty()) {
    return refuse(Code::kSubjectSoftDeleted, "subject '{}' is deleted already. Add permanent=true to remove it",
                  call.subject);
  }
  Change change = change_of(state, call, call.is_permanent ? Change::Kind::kHardDelete : Change::Kind::kSoftDelete);
  change.versions = call.is_permanent ? *all : live;
  change.settings = {};
  return Decision{change, Json::array_of(change.versions)};
}

Refusable<Decision> decide_version_deletion(const State& state, const Call& call) {
  const int32_t wanted = call.version.value_or(Call::kLatest);
  const auto number = find_version(state, call.subject, wanted, wanted != Call::kLatest || call.is_permanent);
  if (!number) return std::unexpected(number.error());
  const bool is_deleted = state.subject(call.subject).versions.at(*number).is_deleted;
  if (call.is_permanent && !is_deleted) {
    return refuse(Code::kVersionNotSoftDeleted,
                  "version {} of subject '{}' must first be deleted without permanent=true", *number, call.subject);
  }
  if (!call.is_permanent && is_deleted) {
    return refuse(Code::kVersionSoftDeleted,
                  "version {} of subject '{}' is deleted already. Add permanent=true to remove it", *number,
                  call.subject);
  }
  Change change = change_of(state, call, call.is_permanent ? Change::Kind::kHardDelete : Change::Kind::kSoftDelete);
  change.versions = {*number};
  return Decision{change, Json(*number)};
}

Decision configure(const State& state, const Call& call, const Settings& settings, Json answer) {
  Change change = change_of(state, call, Change::Kind::kConfigure);
  if (change.settings == settings) return {.answer = std::move(answer)};
  change.settings = settings;
  return {change, std::move(answer)};
}

Refusable<Decision> decide_level(const State& state, const Call& call) {
  Settings settings = state.subject(call.subject).settings;
  if (call.operation == Operation::kSetLevel) {
    if (!call.settings.level) return Decision{.answer = Json::object({{"normalize", true}})};
    settings.level = call.settings.level;
    return configure(state, call, settings, Json::object({{"compatibility", name_of(*settings.level)}}));
  }
  if (!settings.level && !call.subject.empty())
    return refuse(Code::kNoSuchSubject, "subject '{}' has no compatibility level of its own", call.subject);
  settings.level.reset();
  return configure(state, call, settings,
                   Json::object({{"compatibilityLevel", name_of(state.level_of(call.subject))}}));
}

Refusable<Decision> decide_mode(const State& state, const Call& call) {
  Settings settings = state.subject(call.subject).settings;
  const Mode before = state.mode_of(call.subject);
  if (!call.settings.mode && !settings.mode)
    return refuse(Code::kNoSuchSubject, "subject '{}' has no mode of its own", call.subject);
  if (call.settings.mode == Mode::kImport && before != Mode::kImport && !call.is_forced) {
    for (const auto& [name, subject] : state.subjects()) {
      if ((call.subject.empty() || name == call.subject) && !subject.numbers(false).empty())
        return refuse(Code::kNotPermitted, "subject '{}' has versions. Add force=true to import all the same", name);
    }
  }
  settings.mode = call.settings.mode;
  return configure(state, call, settings, Json::object({{"mode", name_of(settings.mode.value_or(before))}}));
}

}  // namespace

Refusable<Decision> decide(const State& state, const Call& call) {
  using enum Operation;
  if (call.operation == kRegister) return decide_registration(state, call);
  if (call.operation == kSetMode || call.operation == kUnsetMode) return decide_mode(state, call);
  if (state.mode_of(call.subject) == Mode::kReadOnly) return read_only(call);
  if (call.operation == kDeleteSubject) return decide_subject_deletion(state, call);
  if (call.operation == kDeleteVersion) return decide_version_deletion(state, call);
  return decide_level(state, call);
}

}  // namespace schemas::registry
