#pragma once

#include <string>
#include <vector>

#include "base/config/setting.h"
#include "base/text/json.h"
#include "schemas/formats/debezium/format.h"

/// The `debezium:` block of a source in a pipeline file. Its keys have the names that Debezium has for them.
namespace schemas::debezium {

/// A key that takes one of some words.
struct ChoiceKey {
  std::string key;
  std::string description;
  base::Setting::Keys words;  ///< The default comes first.
};

const std::vector<ChoiceKey>& choice_keys();

/// The `properties` of a JSON Schema with the one key `debezium`.
base::Json settings_schema();

/// As FormatKind::check_encoding().
base::Result<> check_encoding(const base::Setting& block, bool writes_avro);

/// The block may be absent.
base::Result<Format> read_settings(const base::Setting& block, const std::string& source);

}  // namespace schemas::debezium
