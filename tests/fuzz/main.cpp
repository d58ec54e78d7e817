// libFuzzer's entry points. The first argument names the target, and the second is the folder of its corpus.

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>

#include "base/files/whole_file.h"
#include "tests/fuzz/targets.h"

namespace {

const fuzz::Target* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer calls them so.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const fuzz::Target* target : fuzz::kTargets) {
    if (*argc > 2 && target->name == (*argv)[1]) chosen = target;
  }
  if (chosen == nullptr) {
    fmt::print(stderr, "Name a target, and then a folder of inputs or a single input. The targets are:\n");
    for (const fuzz::Target* target : fuzz::kTargets) fmt::print("{}\n", target->name);
    std::exit(2);
  }
  ::setenv("WALTIDE_LOG", "critical", 0);
  (*argv)[1] = (*argv)[0];
  ++*argv;
  --*argc;
  if (const std::filesystem::path corpus = (*argv)[1]; is_directory(corpus)) {
    int count = 0;
    for (const std::string& seed : chosen->seeds())
      base::write_file(corpus / fmt::format("seed-{}", ++count), seed).value();
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
