#pragma once

#include "app/pipeline/pipeline.h"
#include "base/text/json.h"

namespace app {

/// The description of a source or sink that all nodes share. It holds no secret, and depends on no environment
/// variable.
struct Component {
  sinks::SinkSpec spec;  ///< A source has only its pipeline and its name.
  std::string target;    ///< The name of a sink's kind. Empty for a source.
  sinks::SinkSummary summary;
  std::string prefix;  ///< What a source's topics start with.

  [[nodiscard]] std::string id() const { return spec.full_name(); }
  [[nodiscard]] bool is_source() const { return target.empty(); }
  [[nodiscard]] const char* kind() const { return is_source() ? "source" : "sink"; }
  /// Null for a source, and for a kind that only a newer release has.
  [[nodiscard]] const sinks::Kind* sink_kind() const;
  [[nodiscard]] sinks::PlacementClass placement() const;
  [[nodiscard]] bool is_hook() const;
};

/// A pipeline's sources and then its sinks, in the file's order.
using Outline = std::vector<Component>;

Outline outline_of(const Pipeline& pipeline);
base::Json encode_outline(const Outline& outline);
Outline decode_outline(const base::Json& json);

}  // namespace app
