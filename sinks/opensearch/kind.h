#pragma once

#include "sinks/keyed/kind/kind.h"

namespace sinks::opensearch {

const keyed::KeyedKind& kind();
/// The same under another key, and with API keys.
const keyed::KeyedKind& elasticsearch_kind();

}  // namespace sinks::opensearch
