#pragma once

#include <optional>

#include "sinks/hook/kind/kind.h"

/// The keys of a pipeline file that all hooks have.
namespace sinks::hook {

/// As the `properties` of a JSON Schema.
base::Json shared_keys();

/// Adds to such properties the keys that may stand on the sink, or inside the key of its kind.
base::Json with_delivery_keys(base::Json keys);

base::Result<HookOptions> read_options(const HookKind& kind, const base::Setting& sink);

/// Parses a rule or a template, if the key is there.
template <typename T>
base::Result<std::optional<T>> read_optional(const base::Setting& setting) {
  if (!setting.present()) return std::nullopt;
  WT_ASSIGN(T value, setting.parsed(T::parse));
  return value;
}

}  // namespace sinks::hook
