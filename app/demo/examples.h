#pragma once

#include <string>

namespace app {

/// The text of a file in examples/, as it was when the program was built.
const std::string& example_file(const std::string& name);

}  // namespace app
