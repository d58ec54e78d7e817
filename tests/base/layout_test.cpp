#include <map>
#include <set>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/expect.h"

namespace {

/// The table in docs/internals/architecture.md.
const std::map<std::string, std::set<std::string_view>> kMayInclude = {
    {"base", {}},
    {"schemas", {"base"}},
    {"controller", {"base"}},
    {"broker", {"base", "controller"}},
    {"connectors", {"base", "schemas"}},
    {"sinks", {"base", "schemas"}},
    {"app", {"base", "schemas", "controller", "broker", "connectors", "sinks"}},
};

std::vector<std::string_view> forbidden_includes(const std::string& folder, std::string_view source) {
  constexpr std::string_view kDirective = "#include ";
  std::vector<std::string_view> found;
  for (const std::string_view line : base::split(source, '\n')) {
    if (!line.starts_with(kDirective) || !line.contains('/')) continue;
    const std::string_view path = line.substr(kDirective.size() + 1);
    const std::string_view top = path.substr(0, path.find('/'));
    const bool ours = line[kDirective.size()] == '"' || kMayInclude.contains(std::string(top));
    if (ours && (path.contains("..") || (top != folder && !kMayInclude.at(folder).contains(top))))
      found.push_back(line);
  }
  return found;
}

TEST(Layout, TheCheckSeesAWrongInclude) {
  EXPECT_EQ(forbidden_includes("sinks", "#include \"broker/node.h\"\n#include <app/x.h>\n#include \"base/../app/x.h\"")
                .size(),
            3);
  EXPECT_EQ(forbidden_includes("sinks", "#include \"schemas/event.h\"\n#include <curl/curl.h>").size(), 0);
}

TEST(Layout, EachFolderIncludesOnlyWhatItMay) {
  const char* root = std::getenv("WALTIDE_SOURCE");
  ASSERT_NE(root, nullptr) << "ctest sets WALTIDE_SOURCE to the checkout";
  for (const auto& [folder, allowed] : kMayInclude) {
    int files = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(std::filesystem::path(root) / folder)) {
      if (!entry.is_regular_file()) continue;
      ++files;
      const std::string source = support::must(base::read_file(entry.path()));
      for (const std::string_view line : forbidden_includes(folder, source))
        ADD_FAILURE() << entry.path() << ": " << line;
    }
    EXPECT_GT(files, 0) << folder;
  }
}

}  // namespace
