#pragma once

namespace base {

/// From now on each line of the program's log is a JSON object with `time`, `level` and `message`.
void use_json_logs();
bool logs_are_json();

}  // namespace base
