#pragma once

#include "app/pipeline/pipeline.h"
#include "base/text/json.h"

namespace app {

/// What any node may know of a source or sink. It holds no secret, and needs no variable to be set.
struct Component {
  sinks::SinkSpec spec;  ///< A source has only its pipeline and its name.
  std::string target;    ///< The key that names a sink's target. Empty for a source.
  int32_t workers = 1;
  bool has_dead_letters = false;
  bool starts_earliest = false;
  std::string prefix;  ///< What a source's topics start with.

  [[nodiscard]] std::string id() const { return spec.full_name(); }
  [[nodiscard]] bool is_source() const { return target.empty(); }
  [[nodiscard]] bool is_hook() const { return target == "webhook" || target == "slack"; }
  [[nodiscard]] const char* kind() const { return is_source() ? "source" : "sink"; }
  /// A sink that reads what this one does, and has no rules. It is for looking at, never for running.
  [[nodiscard]] Sink stand_in() const;
};

/// A pipeline's sources and then its sinks, in the file's order.
using Outline = std::vector<Component>;

Outline outline_of(const Pipeline& pipeline);
base::Json encode_outline(const Outline& outline);
Outline decode_outline(const base::Json& json);

}  // namespace app
