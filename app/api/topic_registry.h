#pragma once

#include "app/runtime/scheduler/component_spec.h"

namespace app {

/// The schema registry of a topic, as far as this node's settings tell: the outside one of a hook which names it, or
/// else that of the source which writes it, or else the built-in one.
stream::RegistryAddress registry_of_topic(const ComponentSpecs& specs, const std::string& topic);

}  // namespace app
