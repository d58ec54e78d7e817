#include "app/demo/examples.h"

#include <map>

namespace app {

const std::string& example_file(const std::string& name) {
  static const std::map<std::string, std::string> kFiles = {
#include "examples.inc"
  };
  return kFiles.at(name);
}

}  // namespace app
