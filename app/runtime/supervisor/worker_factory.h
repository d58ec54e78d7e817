#pragma once

#include "app/runtime/scheduler/component_spec.h"

namespace app {

/// One instance of a component that has its settings. `index` tells apart those on this node.
std::unique_ptr<base::Worker> make_instance(stream::Client client, const ComponentSpec& spec, int32_t index);

/// A worker that keeps a source's row store current while the source runs on another node. It is `streaming` once it
/// is.
std::unique_ptr<base::Worker> make_standby(stream::Client client, const Source& source);

/// A worker that reports `wal_held_bytes` for a paused or failing source, which is when its slot retains the most
/// WAL. Of a paused one it also reports `is_slot_lost`, and the tables that the log has.
std::unique_ptr<base::Worker> make_slot_gauge(const stream::Client& client, const Source& source, bool is_paused);

}  // namespace app
