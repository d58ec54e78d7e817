#include "schemas/registry/reads.h"

#include <algorithm>

#include "schemas/registry/versions.h"

namespace schemas::registry {
namespace {

using base::Json;

/// Collects the part of a list that the call asks for.
class Page {
 public:
  explicit Page(const Call& call) : skipped_(call.offset), limit_(call.limit) {}

  void add(const std::function<Json()>& item) {
    if (skipped_ > 0) {
      --skipped_;
    } else if (items_.items().size() < limit_) {
      items_.push(item());
    }
  }

  Json take() { return std::move(items_); }

 private:
  size_t skipped_;
  size_t limit_;
  Json items_ = Json::array();
};

Json list_subjects_or_schemas(const State& state, const Call& call, const IsVisible& is_visible) {
  Page page(call);
  for (auto at = state.subjects().lower_bound(call.subject_prefix); at != state.subjects().end(); ++at) {
    const std::string& name = at->first;
    if (!name.starts_with(call.subject_prefix)) break;
    std::vector<int32_t> numbers = at->second.numbers(call.with_deleted);
    if (numbers.empty() || (call.only_deleted && !at->second.numbers(false).empty()) || !is_visible(name)) continue;
    if (call.operation == Operation::kListSubjects) {
      page.add([&] { return Json(name); });
      continue;
    }
    if (call.only_latest) numbers = {numbers.back()};
    for (const int32_t number : numbers)
      page.add([&] { return version_json(state, name, number, call.accepts_new_fields); });
  }
  return page.take();
}

Json list_uses(const State& state, const Call& call, const StoredSchema& schema, const IsVisible& is_visible) {
  Page page(call);
  std::string_view previous;
  for (const auto& use : schema.uses) {
    const std::string& subject = use.first;
    if ((state.subject(subject).versions.at(use.second).is_deleted && !call.with_deleted) || !is_visible(subject))
      continue;
    if (call.operation == Operation::kListSchemaVersions) {
      page.add([&] { return Json::object({{"subject", subject}, {"version", use.second}}); });
    } else if (subject != previous) {
      page.add([&] { return Json(subject); });
    }
    previous = subject;
  }
  return page.take();
}

Refusable<Json> answer_about_schema(const State& state, const Call& call, const IsVisible& is_visible) {
  const int32_t id = call.id ? *call.id : state.id_of(call.guid).value_or(0);
  const StoredSchema* schema = state.schema(id);
  if (schema == nullptr || schema->uses.empty()) {
    return call.id ? refuse(Code::kNoSuchSchema, "there is no schema with the id {}", id)
                   : refuse(Code::kNoSuchSchema, "there is no schema with that GUID");
  }
  if (std::ranges::none_of(schema->uses, [&](const auto& use) { return is_visible(use.first); })) {
    return refuse(
        Code::kForbidden,
        "this user may see no subject that has schema {}. An admin allows it to read the subject's topic with "
        "Waltide's `acl add`",
        id);
  }
  if (call.operation == Operation::kGetSchemaText) return Json::unparsed(schema->text);
  if (call.operation != Operation::kGetSchema) return list_uses(state, call, *schema, is_visible);
  Json json = Json::object({{"schema", schema->text}});
  if (call.accepts_new_fields) {
    json.add("guid", schema->guid);
    json.add("schemaType", "AVRO");
  }
  return json;
}

Refusable<Json> list_versions(const State& state, const Call& call) {
  const auto numbers = versions_of(state, call.subject, call.with_deleted);
  if (!numbers) return std::unexpected(numbers.error());
  Page page(call);
  for (const int32_t number : *numbers) {
    if (!call.only_deleted || state.subject(call.subject).versions.at(number).is_deleted)
      page.add([&] { return Json(number); });
  }
  return page.take();
}

Refusable<Json> answer_about_version(const State& state, const Call& call) {
  const auto number = find_version(state, call.subject, call.version.value_or(Call::kLatest), call.with_deleted);
  if (!number) return std::unexpected(number.error());
  if (call.operation == Operation::kListReferrers) return Json::array();
  Json json = version_json(state, call.subject, *number, call.accepts_new_fields);
  return call.operation == Operation::kGetVersionText ? Json::unparsed(json["schema"].text()) : std::move(json);
}

Refusable<Json> look_up(const State& state, const Call& call) {
  if (const auto any = versions_of(state, call.subject, call.with_deleted); !any) return std::unexpected(any.error());
  const auto given = GivenSchema::parse(call.schema, avro::Strictness::kLenient);
  if (!given) return std::unexpected(given.error());
  const std::optional<int32_t> number = version_with(state, call.subject, given->guid, call.with_deleted);
  if (!number) return refuse(Code::kNoSuchSchema, "subject '{}' has no version with that schema", call.subject);
  return version_json(state, call.subject, *number, call.accepts_new_fields);
}

Refusable<Json> test_compatibility(const State& state, const Call& call) {
  std::vector<int32_t> numbers = state.subject(call.subject).numbers(false);
  // A build asks about the latest version before there is a first.
  if (call.version && (!numbers.empty() || *call.version != Call::kLatest)) {
    const auto number = find_version(state, call.subject, *call.version, false);
    if (!number) return std::unexpected(number.error());
    numbers = {*number};
  }
  const auto given = GivenSchema::parse(call.schema, avro::Strictness::kStrict);
  if (!given) return std::unexpected(given.error());
  const std::optional<std::string> why = incompatibility(state, call.subject, given->schema, numbers);
  Json json = Json::object({{"is_compatible", !why}});
  if (call.is_verbose) json.add("messages", why ? Json::array({*why}) : Json::array());
  return json;
}

Refusable<Json> get_setting(const State& state, const Call& call) {
  const Settings& own = state.subject(call.subject).settings;
  const bool inherits = call.inherits || call.subject.empty();
  if (call.operation == Operation::kGetLevel) {
    if (own.level || inherits) return Json::object({{"compatibilityLevel", name_of(state.level_of(call.subject))}});
    return refuse(Code::kNoOwnLevel, "subject '{}' has no compatibility level of its own", call.subject);
  }
  if (own.mode || inherits) return Json::object({{"mode", name_of(state.mode_of(call.subject))}});
  return refuse(Code::kNoOwnMode, "subject '{}' has no mode of its own", call.subject);
}

}  // namespace

Refusable<Json> answer(const State& state, const Call& call, const IsVisible& is_visible) {
  using enum Operation;
  switch (call.operation) {
    case kListTypes:
      return Json::array({"AVRO"});
    case kListContexts:
      return Json::array({"."});
    case kListSchemas:
    case kListSubjects:
      return list_subjects_or_schemas(state, call, is_visible);
    case kGetSchema:
    case kGetSchemaText:
    case kListSchemaSubjects:
    case kListSchemaVersions:
      return answer_about_schema(state, call, is_visible);
    case kListVersions:
      return list_versions(state, call);
    case kGetVersion:
    case kGetVersionText:
    case kListReferrers:
      return answer_about_version(state, call);
    case kLookUp:
      return look_up(state, call);
    case kTestCompatibility:
      return test_compatibility(state, call);
    case kGetLevel:
    case kGetMode:
      return get_setting(state, call);
    default:
      return Json::object();
  }
}

}  // namespace schemas::registry
