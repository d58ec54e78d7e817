#pragma once

#include <memory>

#include "schemas/format.h"

/// Waltide's own format, in which every value is exact. schemas/event.schema.json describes it.
namespace schemas::waltide {

const FormatKind& format_kind();

/// It has no settings, so all sources share one.
std::shared_ptr<const EventFormat> event_format();

}  // namespace schemas::waltide
