#pragma once

#include "app/pipeline/outline.h"

namespace app {

/// A source or sink, as this process knows it.
struct ComponentSpec {
  enum class Origin {
    kFile,       ///< This process was started with it.
    kApplied,    ///< It was applied to the cluster, and runs where the assignment says.
    kOtherNode,  ///< Another node of the cluster was started with it.
  };

  Component component;
  Origin origin = Origin::kFile;
  /// Its settings. Both are empty if only another node has them, or if this node cannot parse them. In that case
  /// `config_error` says why.
  std::optional<Source> source;
  std::optional<Sink> sink;
  std::optional<base::Error> config_error;
  /// Of a sink: its part of Revision::written, which may spell out secrets. Null if only another node has the file.
  base::Json written;
  std::string digest;
  int64_t take_over_until_ms = 0;
  bool is_left_out = false;  ///< By --only.
  bool is_paused = false;
};

using ComponentSpecs = std::vector<ComponentSpec>;

}  // namespace app
