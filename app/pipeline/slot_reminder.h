#pragma once

#include "app/pipeline/pipeline.h"

namespace app {

/// The warning for a source that is taken out of its pipeline, with the command that drops its slot.
std::string slot_reminder(const Source& source);

}  // namespace app
