#pragma once

#include "sinks/email/kind.h"
#include "sinks/hook/kind/kind.h"

namespace sinks {

/// Reads the sink `mail`, whose `email` has `keys`. Both are entries of a YAML flow mapping.
inline base::Result<HookOptions> read_email(const std::string& keys, const std::string& sink_keys = "") {
  const std::string text = fmt::format("mail: {{email: {{{}}}, {}}}", keys, sink_keys);
  WT_ASSIGN(const base::Setting root, base::Setting::parse(text, "file", base::process_environment));
  WT_ASSIGN(const auto config, email::kind().read(root["mail"], {}));
  return dynamic_cast<const hook::HookConfig&>(*config).options();
}

}  // namespace sinks
