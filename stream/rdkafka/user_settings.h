#pragma once

#include "base/result.h"
#include "stream/client/types.h"

/// The client settings that users pass through to librdkafka. No error made here holds a setting's value.
namespace stream::rdkafka {

/// Names a file of settings for every client of the process, under those of a pipeline file.
inline constexpr const char* kSettingsFileVariable = "WALTIDE_KAFKA_CONFIG";

/// Limits the records that we write, and sets that limit on the topics that we create.
inline constexpr const char* kRecordLimitSetting = "message.max.bytes";

/// Fails if librdkafka does not take the setting, or if it would break a guarantee.
base::Result<> check_user_setting(const std::string& name, const std::string& value);

/// Reads and checks lines of name=value. One that starts with # is a comment.
base::Result<Settings> parse_user_settings(std::string_view text);

/// Settings for every client of the process, over those of the file. Set them before any thread starts.
void set_process_settings(Settings settings);

/// `own`, over the process's, over those of the file that kSettingsFileVariable names.
base::Result<Settings> user_settings(Settings own);

}  // namespace stream::rdkafka
