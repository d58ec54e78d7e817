#include <algorithm>
#include <numeric>
#include <set>

#include "base/text/text.h"
#include "schemas/avro/schema.h"

namespace schemas::avro {
namespace {

base::Json with_sorted_keys(const base::Json& json) {
  if (json.type() == base::Json::Type::kArray) {
    base::Json array = base::Json::array();
    for (const base::Json& item : json.items()) array.push(with_sorted_keys(item));
    return array;
  }
  if (json.type() != base::Json::Type::kObject) return json;
  std::vector<size_t> order(json.keys().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t at) -> const std::string& { return json.keys()[at]; });
  base::Json object = base::Json::object();
  for (const size_t at : order) object.add(json.keys()[at], with_sorted_keys(json.items()[at]));
  return object;
}

class NormalFormWriter {
 public:
  base::Json write(const Type& type) {
    if (!type.name.empty() && !defined_.insert(&type).second) return absolute(type.name);
    if (type.kind == Kind::kUnion) {
      base::Json branches = base::Json::array();
      for (const Type* branch : type.branches) branches.push(write(*branch));
      return branches;
    }
    base::Json json = base::Json::object({{"type", kind_name(type.kind)}});
    if (!type.name.empty()) json.add("name", absolute(type.name));
    std::set<std::string> aliases;
    for (const std::string& alias : type.aliases) aliases.insert(absolute(alias));
    if (!aliases.empty()) json.add("aliases", base::Json::array_of(aliases));
    if (type.kind == Kind::kRecord) json.add("fields", write_fields(type));
    if (type.kind == Kind::kEnum) json.add("symbols", base::Json::array_of(type.symbols));
    if (type.default_symbol) json.add("default", *type.default_symbol);
    if (type.kind == Kind::kFixed) json.add("size", type.size);
    if (type.element != nullptr) json.add(type.kind == Kind::kArray ? "items" : "values", write(*type.element));
    add_properties(json, type.properties);
    return json.keys().size() == 1 ? base::Json(kind_name(type.kind)) : std::move(json);
  }

 private:
  /// A leading dot keeps a name without a namespace from taking that of the type around it.
  static std::string absolute(const std::string& name) {
    return name.contains('.') && !name.starts_with('.') ? name : "." + name;
  }

  /// Libraries leave out an attribute that says what goes without saying, when they write a schema again.
  static void add_properties(base::Json& json, const base::Json& properties) {
    const base::Json sorted = with_sorted_keys(properties);
    for (size_t at = 0; at < sorted.keys().size(); ++at) {
      const std::string& key = sorted.keys()[at];
      const base::Json& value = sorted.items()[at];
      if ((key == "doc" && value.is_null()) || (key == "order" && base::to_lower(value.text()) == "ascending"))
        continue;
      json.add(key, value);
    }
  }

  base::Json write_fields(const Type& record) {
    base::Json fields = base::Json::array();
    for (const Field& field : record.fields) {
      base::Json json = base::Json::object({{"name", field.name}});
      json.add("type", write(*field.type));
      if (field.default_value) json.add("default", with_sorted_keys(*field.default_value));
      const std::set<std::string> aliases(field.aliases.begin(), field.aliases.end());
      if (!aliases.empty()) json.add("aliases", base::Json::array_of(aliases));
      add_properties(json, field.properties);
      fields.push(std::move(json));
    }
    return fields;
  }

  std::set<const Type*> defined_;
};

}  // namespace

std::string Schema::normal_form() const { return NormalFormWriter().write(*root_).dump(); }

}  // namespace schemas::avro
