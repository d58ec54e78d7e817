#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/json.h"

/// Builds the parts of the pipeline file's JSON Schema. Any single value may also be a ${VARIABLE}. They refer to the
/// definitions `text`, `variable` and `duration` of schemas/pipeline.schema.json.
namespace base::json_schema {

Json text();
Json duration();
Json boolean();
Json integer(int64_t least, int64_t most);
Json choice(const std::vector<std::string>& words);
/// `schema`, or else a variable.
Json or_variable(Json schema);
Json any_of(std::vector<Json> forms);
/// One `item`, or a list of them.
Json one_or_many(const Json& item, bool may_be_empty);
/// A mapping with any keys.
Json map_of(Json value);
/// A mapping with no keys but `properties`.
Json object(Json properties, const std::vector<std::string>& required = {});

/// A key of a mapping. Editors show its description.
struct Property {
  std::string key;
  std::string description;
  Json schema;
};

/// The value of a schema's `properties`: these keys, followed by those of `more`.
Json properties(std::initializer_list<Property> keys, const Json& more = {});

}  // namespace base::json_schema
