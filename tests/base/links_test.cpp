#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"

namespace {

/// Each file and folder by its path from the root. Only pages and sources come with their text.
using FileTree = std::map<std::string, std::string>;

FileTree read_file_tree(const std::filesystem::path& root) {
  const std::set<std::string> untracked = {".cache", ".git", "build", "keys", "node_modules", "waltide-data"};
  const std::set<std::string> readable = {"",    ".cmake", ".cpp", ".go",  ".h",    ".js",
                                          ".md", ".py",    ".ts",  ".txt", ".yaml", ".yml"};
  FileTree tree;
  for (std::filesystem::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
    if (untracked.contains(entry->path().filename())) {
      entry.disable_recursion_pending();
      continue;
    }
    std::string& text = tree[entry->path().lexically_relative(root)];
    if (entry->is_regular_file() && readable.contains(entry->path().extension()))
      text = support::must(base::read_file(entry->path()));
  }
  return tree;
}

std::vector<std::string_view> lines_outside_code_blocks(std::string_view page) {
  std::vector<std::string_view> lines;
  bool in_block = false;
  for (const std::string_view line : base::split(page, '\n')) {
    if (base::trim(line).starts_with("```")) {
      in_block = !in_block;
    } else if (!in_block) {
      lines.push_back(line);
    }
  }
  return lines;
}

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-'; }

/// The anchors that GitHub gives to a page's headings. A heading that repeats is numbered from its second use.
std::set<std::string> heading_anchors(std::string_view page) {
  std::set<std::string> anchors;
  for (const std::string_view line : lines_outside_code_blocks(page)) {
    if (!line.starts_with('#') || !line.contains(' ')) continue;
    std::string name = base::to_lower(base::trim(line.substr(line.find(' '))));
    std::ranges::replace(name, ' ', '-');
    std::erase_if(name, [](char c) { return !is_name_character(c); });
    std::string anchor = name;
    for (int repeat = 1; !anchors.insert(anchor).second; ++repeat) anchor = fmt::format("{}-{}", name, repeat);
  }
  return anchors;
}

/// The relative links and images of a page, each as a path from the root with any #anchor.
std::vector<std::string> links_in_page(const std::filesystem::path& path, std::string_view page) {
  std::vector<std::string> links;
  bool in_code = false;
  for (const std::string_view line : lines_outside_code_blocks(page)) {
    if (line.empty()) in_code = false;
    for (size_t at = 0; at < line.size(); ++at) {
      if (line[at] == '`') in_code = !in_code;
      if (in_code || !line.substr(at).starts_with("](")) continue;
      const std::string_view link = line.substr(at + 2, line.find(')', at) - at - 2);
      if (link.contains("://")) continue;
      links.push_back(link.starts_with('#') ? path.string().append(link)
                                            : (path.parent_path() / link).lexically_normal().string());
    }
  }
  return links;
}

/// The pages under the folder `manual` that a source file names, each with any #anchor.
std::vector<std::string> pages_named_in_source(std::string_view source, const std::string& manual) {
  const auto is_in_path = [](char c) { return is_name_character(c) || c == '/' || c == '.' || c == '#'; };
  std::vector<std::string> pages;
  for (size_t at = source.find(manual); at != std::string_view::npos; at = source.find(manual, at + 1)) {
    const std::string_view rest = source.substr(at);
    std::string page(rest.begin(), std::ranges::find_if_not(rest, is_in_path));
    while (page.ends_with('.')) page.pop_back();
    if (page.ends_with(".md") || page.contains(".md#")) pages.push_back(page);
  }
  return pages;
}

std::string without_anchor(const std::string& link) { return link.substr(0, link.find('#')); }

bool link_resolves(const FileTree& tree, const std::string& link) {
  std::string path = without_anchor(link);
  if (path.ends_with('/')) path.pop_back();
  const auto file = tree.find(path);
  if (file == tree.end()) return false;
  return !link.contains('#') || heading_anchors(file->second).contains(link.substr(link.find('#') + 1));
}

std::vector<std::string> broken_links(const FileTree& tree, const std::string& manual) {
  std::vector<std::string> broken;
  for (const auto& [path, text] : tree) {
    const auto links = path.ends_with(".md") ? links_in_page(path, text) : pages_named_in_source(text, manual);
    for (const std::string& link : links) {
      if (!link_resolves(tree, link)) broken.push_back(fmt::format("{} -> {}", path, link));
    }
  }
  return broken;
}

/// The pages under the folder `manual` that no chain of links within it leads to from its README.md.
std::set<std::string> unreachable_pages(const FileTree& tree, const std::string& manual) {
  std::set<std::string> unvisited;
  for (const auto& [path, text] : tree) {
    if (path.starts_with(manual) && path.ends_with(".md")) unvisited.insert(path);
  }
  std::vector<std::string> pending = {manual + "README.md"};
  while (!pending.empty()) {
    const std::string page = without_anchor(pending.back());
    pending.pop_back();
    if (unvisited.erase(page) == 0) continue;
    std::ranges::copy(links_in_page(page, tree.at(page)), std::back_inserter(pending));
  }
  return unvisited;
}

TEST(Links, TheCheckSeesABrokenLinkAndABrokenAnchor) {
  const FileTree tree = {
      {"book/README.md",
       "# Index\n[a](start/a.md#what-check-says) [b](start/a.md#twice-1) [c](#index) [d](https://example.com/x)\n"
       "`[code](no.md)`\n```\n[code](no.md)\n```\n[e](gone.md) [f](start/a.md#comment) [g](#nowhere)\n"},
      {"book/start/a.md", "# What `check` says?\n## Twice\n## Twice\n```sh\n# comment\n```\n[up](../README.md)\n"},
      {"main.cpp", "// See book/start/a.md, book/start/a.md#twice and book/moved.md.\n"},
  };
  EXPECT_THAT(broken_links(tree, "book/"),
              testing::ElementsAre("book/README.md -> book/gone.md", "book/README.md -> book/start/a.md#comment",
                                   "book/README.md -> book/README.md#nowhere", "main.cpp -> book/moved.md"));
}

TEST(Links, TheCheckSeesAPageThatTheIndexDoesNotLeadTo) {
  const FileTree tree = {{"book/README.md", "[a](a.md)"},
                         {"book/a.md", "[b](b.md#top) [back](README.md)"},
                         {"book/b.md", "# Top"},
                         {"book/orphan.md", "[a](a.md)"}};
  EXPECT_THAT(unreachable_pages(tree, "book/"), testing::ElementsAre("book/orphan.md"));
}

TEST(Links, EachLeadsSomewhereAndTheIndexLeadsToEachPage) {
  const FileTree tree = read_file_tree(std::filesystem::canonical(support::source_path(".")));
  ASSERT_TRUE(tree.contains("docs/README.md"));
  EXPECT_THAT(broken_links(tree, "docs/"), testing::IsEmpty());
  EXPECT_THAT(unreachable_pages(tree, "docs/"), testing::IsEmpty());
}

}  // namespace
