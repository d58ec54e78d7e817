#pragma once

#include "schemas/formats/debezium/format.h"
#include "schemas/formats/debezium/types.h"

namespace schemas::debezium {

/// How a date, or a time or timestamp without a zone, is written.
enum class TimeUnit { kDays, kMillis, kMicros, kNanos, kIsoText };
TimeUnit unit_of(const Type& type, Format::Times mode);

/// Appends a value of one of the types from kDate to kInterval, given as PostgreSQL's text in UTC. False, with nothing
/// appended, if the form cannot hold it.
bool append_temporal(std::string& out, const Type& type, const Format& format, std::string_view text);

/// A date, or a time or timestamp without a zone, as Kafka Connect prints its own types. An infinity stays as it is.
std::string connect_time_text(const Type& type, std::string_view text);

}  // namespace schemas::debezium
