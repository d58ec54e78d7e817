#pragma once

#include "base/storage/newer_format.h"
#include "base/text/json.h"

namespace schemas {

/// Parses a stored JSON object that starts with its "format" number. `unparsed_key` is as in Json::parse().
inline base::Result<base::Json> parse_versioned(std::string_view text, std::string_view what, int64_t known,
                                                std::string_view unparsed_key = {}) {
  base::Result<base::Json> json = base::Json::parse(text, unparsed_key);
  const int64_t format = json ? (*json)["format"].integer() : 0;
  if (format < 1) return base::fail("{} was not written by Waltide", what).fix("let nothing else write there");
  if (format > known) return base::newer_format(what, format, known);
  return json;
}

}  // namespace schemas
