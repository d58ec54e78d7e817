#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace {

/// The first table in docs/internals/architecture.md: how each path that a top-level folder includes may begin.
const std::map<std::string, std::vector<std::string_view>> kMayInclude = {
    {"base", {}},
    {"schemas", {"base/"}},
    {"rules", {"base/", "schemas/"}},
    {"controller", {"base/"}},
    {"broker", {"base/", "controller/"}},
    {"stream", {"base/", "schemas/", "broker/protocol/", "broker/log/batch.h"}},
    {"connectors", {"base/", "schemas/", "rules/", "stream/"}},
    {"sinks", {"base/", "schemas/", "rules/", "stream/"}},
    {"app", {"base/", "schemas/", "rules/", "stream/", "controller/", "broker/", "connectors/", "sinks/"}},
};

/// Each source file's path, with the project's headers that it includes.
using Includes = std::map<std::string, std::vector<std::string>>;

std::vector<std::string> included_headers(std::string_view source) {
  constexpr std::string_view kDirective = "#include ";
  std::vector<std::string> found;
  for (const std::string_view line : base::split(source, '\n')) {
    if (!line.starts_with(kDirective) || !line.contains('/')) continue;
    std::string_view path = line.substr(kDirective.size() + 1);
    path = path.substr(0, path.find_first_of("\">"));
    if (line[kDirective.size()] == '"' || kMayInclude.contains(std::string(path.substr(0, path.find('/')))))
      found.emplace_back(path);
  }
  return found;
}

Includes read_includes() {
  Includes includes;
  for (const auto& [top, allowed] : kMayInclude) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(support::source_path(top))) {
      if (entry.path().extension() != ".h" && entry.path().extension() != ".cpp") continue;
      includes[std::filesystem::path(top) / entry.path().lexically_relative(support::source_path(top))] =
          included_headers(support::must(base::read_file(entry.path())));
    }
  }
  return includes;
}

std::string top_of(const std::string& path) { return path.substr(0, path.find('/')); }

std::vector<std::string> forbidden_includes(const Includes& includes) {
  std::vector<std::string> found;
  for (const auto& [file, headers] : includes) {
    for (const std::string& header : headers) {
      const bool allowed =
          top_of(header) == top_of(file) ||
          std::ranges::any_of(kMayInclude.at(top_of(file)), [&](auto start) { return header.starts_with(start); });
      if (!allowed || header.contains("..")) found.push_back(fmt::format("{} includes {}", file, header));
    }
  }
  return found;
}

/// The broker and the controller each count as one folder, since their parts drive each other.
std::string folder_of(const std::string& path) {
  const std::string top = top_of(path);
  return top == "broker" || top == "controller" ? top : path.substr(0, path.rfind('/'));
}

/// The folders that include themselves by way of others.
std::set<std::string> folders_in_cycles(const Includes& includes) {
  std::map<std::string, std::set<std::string>> reaches;
  for (const auto& [file, headers] : includes) {
    for (const std::string& header : headers) {
      if (folder_of(header) != folder_of(file)) reaches[folder_of(file)].insert(folder_of(header));
    }
  }
  for (const auto& [via, onward] : reaches) {
    for (auto& [folder, reached] : reaches) {
      if (folder != via && reached.contains(via)) reached.insert(onward.begin(), onward.end());
    }
  }
  std::set<std::string> found;
  for (const auto& [folder, reached] : reaches) {
    if (reached.contains(folder)) found.insert(folder);
  }
  return found;
}

TEST(Layout, TheChecksSeeAWrongIncludeAndACycle) {
  const auto forbidden = [](std::string_view source) {
    return forbidden_includes({{"sinks/a.h", included_headers(source)}});
  };
  EXPECT_EQ(forbidden("#include \"broker/node.h\"\n#include <app/x.h>\n#include \"base/../app/x.h\"").size(), 3);
  EXPECT_EQ(forbidden("#include \"schemas/event.h\"\n#include <curl/curl.h>").size(), 0);
  EXPECT_THAT(folders_in_cycles({{"app/c/x.h", {"app/a/y.h", "base/z.h"}},
                                 {"app/a/y.h", {"app/b/y.h", "app/a/x.h"}},
                                 {"app/b/y.cpp", {"app/c/x.h"}},
                                 {"app/main.cpp", {"app/a/y.h"}}}),
              testing::ElementsAre("app/a", "app/b", "app/c"));
}

TEST(Layout, EachFolderIncludesOnlyWhatItMay) {
  const Includes includes = read_includes();
  ASSERT_TRUE(includes.contains("app/main.cpp"));
  EXPECT_THAT(forbidden_includes(includes), testing::IsEmpty());
}

TEST(Layout, NoFoldersIncludeEachOther) { EXPECT_THAT(folders_in_cycles(read_includes()), testing::IsEmpty()); }

TEST(Layout, TheArchitecturePageNamesEachFolder) {
  const std::string page = support::must(base::read_file(support::source_path("docs/internals/architecture.md")));
  std::set<std::string> missing;
  for (const auto& [file, headers] : read_includes()) {
    if (!page.contains("`" + folder_of(file) + "/`")) missing.insert(folder_of(file));
  }
  EXPECT_THAT(missing, testing::IsEmpty());
}

}  // namespace
