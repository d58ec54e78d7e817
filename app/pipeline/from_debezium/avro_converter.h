#pragma once

#include "app/pipeline/from_debezium/connector_settings.h"

namespace app {

/// The lines of a source that writes what Confluent's Avro converter does: `encoding` and `registry`. None unless the
/// connector has that converter for both keys and values. It takes the converters' settings.
std::vector<std::string> translate_avro_converter(ConnectorSettings& settings);

}  // namespace app
