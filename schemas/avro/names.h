#pragma once

#include <string>
#include <string_view>

#include "schemas/avro/schema.h"

/// Avro's names have only ASCII letters, digits and underscores, and SQL's can have anything.
namespace schemas::avro {

/// The property of a field that has the name of its column, where the two differ.
inline constexpr const char* kColumnProperty = "waltide.column";

/// What takes the place of a character that a name cannot have.
enum class Naming {
  kUnderscore,     ///< An underscore, as in Debezium's mode `avro`.
  kEscape,         ///< _u and its UTF-16 code, as in a_u002db.
  kEscapeAlsoOwn,  ///< The same, and for an underscore too, as in Debezium's mode `avro_unicode`.
};

std::string to_name(std::string_view text, Naming naming);
/// The same for each part between dots.
std::string to_full_name(std::string_view text, Naming naming);

/// Makes the `fields` of a record whose fields are columns.
class ColumnFields {
 public:
  explicit ColumnFields(Naming naming) : naming_(naming) {}

  /// A union with null must have that first, and gets it as its default. Fails if another column has the same name in
  /// Avro.
  base::Result<> add(const std::string& column, base::Json type);
  [[nodiscard]] const base::Json& json() const { return fields_; }

 private:
  Naming naming_;
  base::Json fields_ = base::Json::array();
};

/// A field in a schema's JSON. A union must have null first, and gets that as its default.
base::Json field_json(std::string_view name, base::Json type);

/// What the field is called in an event's JSON.
const std::string& label_of(const Field& field);

}  // namespace schemas::avro
