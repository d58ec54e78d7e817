#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "tests/support/checkout.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace {

using support::must;
using testing::AllOf;
using testing::HasSubstr;

std::string run(std::vector<std::string> arguments) {
  const base::Finished done = must(base::run_command({std::move(arguments)}));
  if (done.status != 0) throw std::runtime_error(done.output + done.errors);
  return done.output;
}

TEST(Package, NamesItsLibrariesAndRunsTheDemoWhereverItIsUnpacked) {
  const base::TempDir folder = must(base::TempDir::create("waltide-package"));
  const std::filesystem::path build = std::filesystem::path(support::waltide_program()).parent_path();
  run({"cpack", "--config", build / "CPackConfig.cmake", "-B", folder.path(), "-D",
       "CPACK_DEBIAN_FILE_NAME=waltide.deb"});
  const std::string package = folder.path() / "waltide.deb";
  EXPECT_THAT(run({"dpkg-deb", "--field", package, "Depends"}),
              AllOf(HasSubstr("libpq5"), HasSubstr("librdkafka1"), HasSubstr("ca-certificates")));

  const std::filesystem::path root = folder.path() / "root";
  run({"dpkg-deb", "--extract", package, root});
  const auto text_of = [&](const char* path) { return must(base::read_file(root / "usr" / path)); };
  EXPECT_THAT(text_of("share/man/man1/waltide.1"),
              AllOf(HasSubstr(".SS waltide acl add"), HasSubstr("\\-\\-secret\\-file")));
  EXPECT_THAT(text_of("share/bash-completion/completions/waltide"), HasSubstr("complete "));
  EXPECT_THAT(text_of("lib/systemd/system/waltide.service"), HasSubstr("waltide serve"));
  EXPECT_THAT(text_of("share/doc/waltide/LICENSE"), HasSubstr("Apache License"));
  run({"env", "--chdir=/", root / "usr/bin/waltide", "demo", "--seconds", "1"});
}

/// Does what systemd would with the unit's variables and commands, in a folder that stands for its state directory.
TEST(Package, ItsServiceTakesCommandsOnlyFromThoseWhoCanReadItsSecret) {
  support::Waltide node;
  const std::filesystem::path folder = node.data_dir();
  std::filesystem::create_directories(folder);
  const std::string unit = must(base::read_file(support::source_path("packaging/waltide.service")));
  const auto after = [&](std::string_view start) {
    const size_t at = unit.find(start) + start.size();
    return unit.substr(at, unit.find('\n', at) - at);
  };
  run({"env", "--chdir", folder, "sh", "-c", after("\nExecStartPre=")});
  const std::string secret = folder / after("\nEnvironment=WALTIDE_SECRET_FILE=/var/lib/waltide/");
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(secret).permissions(), perms::owner_read | perms::owner_write);

  node.launch({"serve"}, {"WALTIDE_SECRET_FILE=" + secret});
  ASSERT_TRUE(support::eventually([&] { return node.get("/readyz").first == 200; }));
  EXPECT_EQ(node.get("/v1/status").first, 401);
  run({support::waltide_program(), "status", "--server", node.server(), "--password-file", secret});

  node.end();
  node.launch({"serve"}, {"WALTIDE_SECRET_FILE="});
  EXPECT_TRUE(support::eventually([&] { return node.get("/v1/status").first == 200; }));
}

}  // namespace
