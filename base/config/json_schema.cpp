#include "base/config/json_schema.h"

#include <utility>

namespace base::json_schema {
namespace {

Json reference(const std::string& name) { return Json::object({{"$ref", "#/definitions/" + name}}); }

void add_members(Json& object, const Json& more) {
  for (const std::string& key : more.keys()) object.set(key, more[key]);
}

}  // namespace

Json text() { return reference("text"); }

Json duration() { return reference("duration"); }

Json boolean() {
  return any_of({Json::object({{"type", "boolean"}}),
                 Json::object({{"enum", Json::array({"true", "false", "yes", "no", "on", "off"})}}),
                 reference("variable")});
}

Json integer(int64_t least, int64_t most) {
  return or_variable(Json::object({{"type", "integer"}, {"minimum", least}, {"maximum", most}}));
}

Json choice(const std::vector<std::string>& words) {
  return or_variable(Json::object({{"enum", Json::array_of(words)}}));
}

Json or_variable(Json schema) { return any_of({std::move(schema), reference("variable")}); }

Json any_of(std::vector<Json> forms) { return Json::object({{"anyOf", Json::array(std::move(forms))}}); }

Json one_or_many(const Json& item, bool may_be_empty) {
  Json list = Json::object({{"type", "array"}, {"items", item}});
  if (!may_be_empty) list.set("minItems", 1);
  return any_of({item, std::move(list)});
}

Json map_of(Json value) { return Json::object({{"type", "object"}, {"additionalProperties", std::move(value)}}); }

Json object(Json properties, const std::vector<std::string>& required) {
  Json schema =
      Json::object({{"type", "object"}, {"additionalProperties", false}, {"properties", std::move(properties)}});
  if (!required.empty()) schema.set("required", Json::array_of(required));
  return schema;
}

Json properties(std::initializer_list<Property> keys, const Json& more) {
  Json all = Json::object();
  for (const Property& property : keys) {
    Json described = Json::object({{"description", property.description}});
    // Draft 7 ignores whatever stands beside a $ref.
    add_members(described, property.schema.has("$ref") ? Json::object({{"allOf", Json::array({property.schema})}})
                                                       : property.schema);
    all.set(property.key, std::move(described));
  }
  add_members(all, more);
  return all;
}

}  // namespace base::json_schema
