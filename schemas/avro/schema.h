#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/text/json.h"

namespace schemas::avro {

inline constexpr size_t kMaxSchemaBytes = 1 << 20;
/// How deep a schema's text may nest types. A type that is used by name can lie deeper, or within itself, so whatever
/// walks types needs a bound of its own.
inline constexpr int kMaxSchemaDepth = 64;

enum class Kind {
  kNull,
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kBytes,
  kString,
  kRecord,
  kEnum,
  kFixed,
  kArray,
  kMap,
  kUnion,
};

/// As a schema spells it, such as "long".
std::string_view kind_name(Kind kind);

/// Whether the specification allows that as the name of a field or a symbol, or as one part of a full name.
bool is_name(std::string_view name);

struct Type;

struct Field {
  std::string name;
  const Type* type = nullptr;
  /// In Avro's JSON form for defaults. It fits `type`, or any one branch of a union.
  std::optional<base::Json> default_value;
  std::vector<std::string> aliases;
  base::Json properties;  ///< An object of its other attributes, such as `doc` and `order`.
};

/// One node of a schema. A named type exists once, and each use of its name points to it.
struct Type {
  Kind kind = Kind::kNull;

  std::string name;                  ///< The full name of a record, an enum or a fixed. Otherwise empty.
  std::vector<std::string> aliases;  ///< Full names.

  std::vector<Field> fields;                  ///< Of a record.
  std::vector<std::string> symbols;           ///< Of an enum.
  std::optional<std::string> default_symbol;  ///< What an enum reads a symbol as that it lacks.
  size_t size = 0;                            ///< Of a fixed.
  const Type* element = nullptr;              ///< An array's items, or a map's values.
  std::vector<const Type*> branches;          ///< Of a union.

  /// Empty if there is none, and for a `decimal` that is not valid, which the specification says to ignore.
  std::string logical_type;
  int32_t precision = 0;  ///< Of a decimal.
  int32_t scale = 0;

  /// An object of its other attributes, such as `doc`, `logicalType` and `connect.name`.
  base::Json properties;

  /// `name` without its namespace.
  [[nodiscard]] std::string_view short_name() const;
};

enum class Strictness {
  kStrict,  ///< For a schema that is new.
  /// For one that data has been written with. Other registries hold schemas with a hyphen in a name, or a default that
  /// does not fit its field. Such a name is kept, and such a default is left out.
  kLenient,
};

/// A valid Avro schema. Immutable and cheap to copy. Its types live as long as any copy does.
class Schema {
 public:
  static base::Result<Schema> parse(std::string_view text, Strictness strictness = Strictness::kStrict);

  [[nodiscard]] const Type& root() const { return *root_; }

  /// The schema as JSON with full names, and with attributes in a fixed order. Two schemas have the same normal form if
  /// they differ only in spelling. Unlike Avro's canonical form, it keeps defaults, aliases and properties.
  [[nodiscard]] std::string normal_form() const;

 private:
  Schema(std::shared_ptr<const std::deque<Type>> types, const Type* root) : types_(std::move(types)), root_(root) {}

  std::shared_ptr<const std::deque<Type>> types_;
  const Type* root_;
};

}  // namespace schemas::avro
