#include "schemas/avro/schema.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/text/text.h"
#include "schemas/avro/schema_defaults.h"

namespace schemas::avro {
namespace {

constexpr std::array<std::string_view, 14> kKindNames = {"null",   "boolean", "int",    "long",   "float",
                                                         "double", "bytes",   "string", "record", "enum",
                                                         "fixed",  "array",   "map",    "union"};

/// Each type's full name repeats its namespace, so without a limit a small schema could take gigabytes.
constexpr size_t kMaxFullNameBytes = 1000;

std::optional<Kind> primitive_named(std::string_view name) {
  const auto* const end = kKindNames.begin() + static_cast<int>(Kind::kRecord);
  const auto* const found = std::find(kKindNames.begin(), end, name);
  return found == end ? std::nullopt : std::optional(static_cast<Kind>(found - kKindNames.begin()));
}

std::string excerpt_of(const base::Json& json) { return base::abbreviate(json.dump(), 80); }

bool is_json_string(const base::Json& json) { return json.type() == base::Json::Type::kString; }

std::optional<int32_t> json_int32(const base::Json& json) {
  return json.type() == base::Json::Type::kNumber ? base::parse_number<int32_t>(json.text()) : std::nullopt;
}

std::string_view namespace_of(std::string_view full_name) {
  const size_t dot = full_name.rfind('.');
  return dot == std::string_view::npos ? std::string_view() : full_name.substr(0, dot);
}

std::string qualify_name(std::string_view name, std::string_view space) {
  if (name.starts_with('.')) return std::string(name.substr(1));
  return name.contains('.') || space.empty() ? std::string(name) : fmt::format("{}.{}", space, name);
}

base::Json attributes_except(const base::Json& json, std::initializer_list<std::string_view> known) {
  base::Json others = base::Json::object();
  for (size_t at = 0; at < json.keys().size(); ++at) {
    if (std::ranges::find(known, json.keys()[at]) == known.end()) others.add(json.keys()[at], json.items()[at]);
  }
  return others;
}

base::Result<std::vector<std::string>> string_list(const base::Json& json, std::string_view key) {
  const base::Json& list = json[key];
  if (list.type() != base::Json::Type::kArray || !std::ranges::all_of(list.items(), is_json_string)) {
    return base::fail("\"{}\" must be an array of strings", key);
  }
  return list.texts();
}

void read_logical_type(Type& type) {
  const base::Json& name = type.properties["logicalType"];
  if (!is_json_string(name)) return;
  if (name.text() == "decimal") {
    const int32_t precision = json_int32(type.properties["precision"]).value_or(0);
    const int32_t scale = type.properties.has("scale") ? json_int32(type.properties["scale"]).value_or(-1) : 0;
    const bool holds_it = type.kind == Kind::kBytes ||
                          (type.kind == Kind::kFixed && precision <= (8.0 * double(type.size) - 1) * std::log10(2.0));
    if (!holds_it || precision < 1 || scale < 0 || scale > precision) return;
    type.precision = precision;
    type.scale = scale;
  }
  type.logical_type = name.text();
}

class SchemaParser {
 public:
  SchemaParser(std::deque<Type>& types, Strictness strictness)
      : types_(types), strict_(strictness == Strictness::kStrict) {}

  /// `space` is the namespace of the nearest named type around this one.
  base::Result<const Type*> parse(const base::Json& json, std::string_view space, int depth) {
    if (depth > kMaxSchemaDepth) return base::fail("types are nested more than {} deep", kMaxSchemaDepth);
    if (is_json_string(json)) return by_name(json.text(), space);
    if (json.type() == base::Json::Type::kArray) return parse_union(json, space, depth);
    if (!is_json_string(json["type"])) {
      return base::fail("{} is not a type", excerpt_of(json))
          .fix("write a type's name, an array for a union, or an object whose \"type\" is a string");
    }
    WT_ASSIGN(Type* const type, parse_object(json, space, depth));
    if (type == nullptr) return by_name(json["type"].text(), space);
    read_logical_type(*type);
    return type;
  }

  /// A default may be of a record that is still being parsed where the default stands, so this comes last.
  base::Result<> check_defaults() {
    DefaultChecker checker;
    for (Type& type : types_) {
      for (Field& field : type.fields) {
        if (!field.default_value || checker.fits(*field.default_value, *field.type)) continue;
        if (strict_ && checker.exhausted()) return base::fail("its defaults are too intricate to check");
        if (strict_) {
          return base::fail("the default {} of field {} in {} does not fit its type, {}",
                            excerpt_of(*field.default_value), field.name, type.name, kind_name(field.type->kind));
        }
        field.default_value.reset();
      }
    }
    return {};
  }

 private:
  Type& add(Kind kind, base::Json properties = base::Json::object()) {
    Type& type = types_.emplace_back();
    type.kind = kind;
    type.properties = std::move(properties);
    return type;
  }

  base::Result<const Type*> by_name(const std::string& name, std::string_view space) {
    if (const auto kind = primitive_named(name)) {
      const Type*& plain = primitives_[*kind];
      if (plain == nullptr) plain = &add(*kind);
      return plain;
    }
    auto found = named_.find(qualify_name(name, space));
    // There is no other way to use a type without a namespace from within one.
    if (found == named_.end()) found = named_.find(name);
    if (found != named_.end()) return found->second;
    return base::fail("the type {} is not defined", excerpt_of(name)).fix("define a named type before its first use");
  }

  /// Null if the object only names a type.
  base::Result<Type*> parse_object(const base::Json& json, std::string_view space, int depth) {
    const std::string& word = json["type"].text();
    if (const auto kind = primitive_named(word)) return &add(*kind, attributes_except(json, {"type"}));
    if (word == "record" || word == "error") return parse_record(json, space, depth);
    if (word == "enum") return parse_enum(json, space);
    if (word == "fixed") {
      WT_ASSIGN(Type* const fixed, define(Kind::kFixed, json, space, {"type", "name", "namespace", "aliases", "size"}));
      const int32_t size = json_int32(json["size"]).value_or(-1);
      if (size < 0) return base::fail("the fixed {} needs a \"size\" that is a whole number", fixed->name);
      fixed->size = size;
      return fixed;
    }
    if (word != "array" && word != "map") return nullptr;
    const std::string_view key = word == "array" ? "items" : "values";
    if (!json.has(key)) return base::fail("the {} has no \"{}\"", word, key);
    Type& type = add(word == "array" ? Kind::kArray : Kind::kMap, attributes_except(json, {"type", key}));
    WT_ASSIGN(type.element, parse(json[key], space, depth + 1));
    return &type;
  }

  base::Result<const Type*> parse_union(const base::Json& json, std::string_view space, int depth) {
    Type& type = add(Kind::kUnion);
    std::set<std::pair<Kind, std::string_view>> seen;
    for (const base::Json& item : json.items()) {
      WT_ASSIGN(const Type* branch, parse(item, space, depth + 1));
      if (branch->kind == Kind::kUnion) return base::fail("a union has a union as a branch");
      if (!seen.emplace(branch->kind, branch->name).second) {
        return base::fail("a union has {} twice", branch->name.empty() ? kind_name(branch->kind) : branch->name);
      }
      type.branches.push_back(branch);
    }
    return &type;
  }

  base::Result<> check_name(std::string_view name) const {
    // Java's library allows all of Unicode's letters.
    std::string ascii(name);
    std::ranges::replace_if(ascii, [](unsigned char byte) { return byte >= 0x80; }, 'a');
    if (strict_ ? is_name(ascii) : !name.empty()) return {};
    return base::fail("{} is not a valid name", excerpt_of(name))
        .fix("start it with a letter or _, and go on with those and digits");
  }

  base::Result<Type*> define(Kind kind, const base::Json& json, std::string_view space,
                             std::initializer_list<std::string_view> known) {
    if (!is_json_string(json["name"])) return base::fail("a type of kind {} has no \"name\"", kind_name(kind));
    if (is_json_string(json["namespace"])) {
      space = json["namespace"].text();
    } else if (!json["namespace"].is_null()) {
      return base::fail("the namespace {} is not a string", excerpt_of(json["namespace"]));
    }
    Type& type = add(kind, attributes_except(json, known));
    type.name = qualify_name(json["name"].text(), space);
    if (type.name.size() > kMaxFullNameBytes) {
      return base::fail("the name {} has more than {} bytes", excerpt_of(type.name), kMaxFullNameBytes);
    }
    for (const std::string_view part : base::split(type.name, '.')) WT_TRY(check_name(part));
    if (primitive_named(type.name)) return base::fail("{} is the name of a primitive type", type.name);
    if (!named_.emplace(type.name, &type).second) {
      return base::fail("the type {} is defined twice", type.name).fix("use only its name the second time");
    }
    if (json.has("aliases")) {
      WT_ASSIGN(type.aliases, string_list(json, "aliases"));
      for (std::string& alias : type.aliases) alias = qualify_name(alias, namespace_of(type.name));
    }
    return &type;
  }

  base::Result<Type*> parse_enum(const base::Json& json, std::string_view space) {
    WT_ASSIGN(Type* const type,
              define(Kind::kEnum, json, space, {"type", "name", "namespace", "aliases", "symbols", "default"}));
    WT_ASSIGN(type->symbols, string_list(json, "symbols"));
    std::set<std::string_view> seen;
    for (const std::string& symbol : type->symbols) {
      WT_TRY(check_name(symbol));
      if (!seen.insert(symbol).second) return base::fail("the enum {} has the symbol {} twice", type->name, symbol);
    }
    const base::Json& fallback = json["default"];
    if (is_json_string(fallback) && seen.contains(fallback.text())) {
      type->default_symbol = fallback.text();
    } else if (strict_ && !fallback.is_null()) {
      return base::fail("the default {} of the enum {} is not one of its symbols", excerpt_of(fallback), type->name);
    }
    return type;
  }

  base::Result<Type*> parse_record(const base::Json& json, std::string_view space, int depth) {
    WT_ASSIGN(Type* const type, define(Kind::kRecord, json, space, {"type", "name", "namespace", "aliases", "fields"}));
    if (json["fields"].type() != base::Json::Type::kArray) {
      return base::fail("the record {} needs an array of \"fields\"", type->name);
    }
    std::set<std::string_view> seen;
    for (const base::Json& item : json["fields"].items()) {
      const base::Json& name = item["name"];
      if (!is_json_string(name)) return base::fail("a field of {} has no \"name\"", type->name);
      if (!seen.insert(name.text()).second) return base::fail("{} has the field {} twice", type->name, name.text());
      auto field = parse_field(item, namespace_of(type->name), depth);
      if (!field) return base::within(std::move(field).error(), "field {}", base::abbreviate(name.text(), 80));
      type->fields.push_back(*std::move(field));
    }
    return type;
  }

  base::Result<Field> parse_field(const base::Json& json, std::string_view space, int depth) {
    Field field;
    field.name = json["name"].text();
    field.properties = attributes_except(json, {"name", "type", "default", "aliases"});
    WT_TRY(check_name(field.name));
    if (!json.has("type")) return base::fail("it has no \"type\"");
    WT_ASSIGN(field.type, parse(json["type"], space, depth + 1));
    if (json.has("default")) field.default_value = json["default"];
    if (json.has("aliases")) {
      WT_ASSIGN(field.aliases, string_list(json, "aliases"));
    }
    const std::string order = base::to_lower(json["order"].text());
    if (strict_ && json.has("order") && order != "ascending" && order != "descending" && order != "ignore") {
      return base::fail("its \"order\" must be ascending, descending or ignore");
    }
    return field;
  }

  std::deque<Type>& types_;
  bool strict_;
  std::map<std::string, const Type*, std::less<>> named_;
  std::map<Kind, const Type*> primitives_;
};

}  // namespace

std::string_view kind_name(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

bool is_name(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c);
  };
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_allowed);
}

std::string_view Type::short_name() const { return std::string_view(name).substr(name.rfind('.') + 1); }

base::Result<Schema> Schema::parse(std::string_view text, Strictness strictness) {
  if (text.size() > kMaxSchemaBytes) {
    return base::fail("the schema has {} bytes, and the limit is {}", text.size(), kMaxSchemaBytes);
  }
  WT_ASSIGN(const base::Json json, base::Json::parse(text));
  auto types = std::make_shared<std::deque<Type>>();
  SchemaParser parser(*types, strictness);
  WT_ASSIGN(const Type* root, parser.parse(json, {}, 1));
  WT_TRY(parser.check_defaults());
  return Schema(std::move(types), root);
}

}  // namespace schemas::avro
