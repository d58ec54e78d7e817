#include "base/assert.h"

#include <cstdio>
#include <cstdlib>

namespace base {

void assertion_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "waltide stopped on a bug of its own: `%s` does not hold at %s:%d\n", condition, file, line);
  std::abort();
}

}  // namespace base
