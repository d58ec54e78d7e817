#pragma once

#include "base/json.h"

namespace schemas {

/// The error for stored data, described by `what`, of a format that this program does not know.
inline base::Failure newer_format(std::string_view what, int64_t found, int64_t known) {
  return base::fail("{} has format {}, and this program knows only up to {}", what, found, known)
      .fix("run the newer Waltide that wrote it");
}

/// Parses a stored JSON object that starts with its "format" number.
inline base::Result<base::Json> parse_versioned(std::string_view text, std::string_view what, int64_t known) {
  base::Result<base::Json> json = base::Json::parse(text);
  const int64_t format = json ? (*json)["format"].integer() : 0;
  if (format < 1) return base::fail("{} was not written by Waltide", what).fix("let nothing else write there");
  if (format > known) return newer_format(what, format, known);
  return json;
}

}  // namespace schemas
