#pragma once

#include "base/files/temp_dir.h"
#include "base/files/whole_file.h"
#include "base/tasks/process.h"
#include "base/text/json.h"
#include "tests/support/expect.h"

namespace support {

/// What Debian's python3-jsonschema says against the documents, or against the schema itself. Empty if all are valid.
inline std::string schema_violations(const std::string& schema, const std::vector<std::string>& documents) {
  const base::TempDir folder = must(base::TempDir::create("waltide-schema"));
  must(base::write_file(folder.path() / "schema", schema));
  std::vector<std::string> arguments = {"/usr/bin/python3", "-m", "jsonschema", folder.path() / "schema"};
  for (const std::string& document : documents) {
    arguments.insert(arguments.end(), {"--instance", folder.path() / std::to_string(arguments.size())});
    must(base::write_file(arguments.back(), document));
  }
  const base::Finished done = must(base::run_command({arguments}));
  if (done.errors.contains("No module named")) throw std::runtime_error(done.errors);
  return done.status == 0 ? "" : "invalid: " + done.errors;
}

}  // namespace support
