#include "app/runtime/version.h"

namespace app {

const char* version() { return WALTIDE_VERSION; }

}  // namespace app
