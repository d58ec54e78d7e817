#include "app/pipeline/slot_reminder.h"

#include "base/postgres/connection.h"
#include "base/text/command_text.h"

namespace app {

std::string slot_reminder(const Source& source) {
  return fmt::format("without source {}, its slot still keeps WAL. If it will never run again, free that disk with: {}",
                     source.spec.name,
                     base::waltide_command("drop {} --slot {}", base::pg::public_url(source.url), source.slot));
}

}  // namespace app
