#include "app/pipeline/kafka_keys.h"

#include "stream/rdkafka/user_settings.h"

namespace app {

base::Result<stream::Settings> read_kafka(const base::Setting& block) {
  stream::Settings settings;
  WT_ASSIGN(const std::vector<base::Setting> entries, block.entries());
  for (const base::Setting& entry : entries) {
    WT_ASSIGN(const std::string value, entry.text());
    if (const base::Result<> usable = stream::rdkafka::check_user_setting(entry.key(), value); !usable) {
      return entry.refuse(usable.error());
    }
    settings[entry.key()] = value;
  }
  return settings;
}

}  // namespace app
