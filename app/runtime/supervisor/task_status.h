#pragma once

#include <span>

#include "base/tasks/worker.h"

/// A source's or sink's entry in /v1/status, as far as its workers know it.
namespace app {

/// Gives an entry, or one of its tables, the fields `error`, `message` and `fix`.
void set_error(base::Json& entry, const std::optional<base::Error>& error);

base::Json entry_of(const base::WorkerStatus& status, bool is_source);

/// The entry of the instance that is worst off, with the tables of all. Those that stand by count only if all do.
base::Json worst_of(std::span<const base::Json> entries);

/// Sets `events`, `rate` and `recent_errors` to those of all `entries` together.
void add_up(base::Json& total, std::span<const base::Json> entries);

/// Zero for what is no number.
double number_of(const base::Json& json);

}  // namespace app
