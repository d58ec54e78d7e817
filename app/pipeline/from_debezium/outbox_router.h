#pragma once

#include <span>

#include "app/pipeline/from_debezium/connector_settings.h"

namespace app {

struct OutboxTranslation {
  std::vector<std::string> lines;  ///< Of a source's `outbox`.
  bool covers_all = false;         ///< Every table of the connector is an outbox.
};

/// Takes the settings of Debezium's EventRouter, if that is the connector's one transform. It leaves the converters'.
/// `tables` has the patterns of the tables that the connector captures, or is empty for all.
std::optional<OutboxTranslation> translate_outbox_router(ConnectorSettings& settings, const std::string& topic_prefix,
                                                         std::span<const std::string> tables);

}  // namespace app
