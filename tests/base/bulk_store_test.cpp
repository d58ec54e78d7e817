#include "base/storage/bulk_store.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/files/temp_dir.h"
#include "base/files/whole_file.h"
#include "base/text/encoding.h"
#include "tests/support/expect.h"

namespace base {
namespace {

using support::must;

/// While it lives, no file grows past a page.
class NoRoom {
 public:
  NoRoom() {
    ::getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit page{4096, before_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &page);
  }
  NoRoom(const NoRoom&) = delete;
  NoRoom& operator=(const NoRoom&) = delete;
  ~NoRoom() {
    ::setrlimit(RLIMIT_FSIZE, &before_);
    std::ignore = std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  sighandler_t handler_ = std::signal(SIGXFSZ, SIG_IGN);
};

TEST(BulkStore, AFailedWriteSparesTheProcessAndWhatWasWrittenBefore) {
  const TempDir folder = must(TempDir::create("waltide-test"));
  const auto open = [&] { return must(BulkStore::open(folder.path() / "store", [](auto&&...) { return true; })); };
  auto store = open();
  store->stage("early", "1");
  must(store->write());
  store->stage("late", std::string(8192, 'x'));
  {
    const NoRoom no_room;
    EXPECT_FALSE(store->write());
  }
  EXPECT_TRUE(store->sync());
  EXPECT_FALSE(store->write());

  store.reset();
  store = open();
  std::string value;
  EXPECT_FALSE(must(store->get("late", value)));
  EXPECT_TRUE(must(store->get("early", value)));
}

TEST(BulkStore, ALoadOverridesEarlierWritesAndIsOverriddenByLaterOnes) {
  const TempDir folder = must(TempDir::create("waltide-test"));
  const auto open = [&] { return must(BulkStore::open(folder.path() / "store", [](auto&&...) { return true; })); };
  auto store = open();
  const std::string large(1 << 20, 'x');
  const auto value_of = [&](std::string_view key) {
    std::string value;
    return must(store->get(key, value)) ? value.substr(0, 5) : "none";
  };
  const auto write = [&](std::string_view key, std::string_view value) {
    store->stage(key, value);
    must(store->write());
  };
  const auto load = [&](const std::vector<BulkStore::Entry>& entries) {
    store->stage_sorted(entries);
    must(store->write());
  };
  const auto files = [&] {
    return std::ranges::count(std::filesystem::directory_iterator(folder.path() / "store"), ".sst",
                              [](const auto& entry) { return entry.path().extension(); });
  };
  write("b", "early");
  load({{"a", large}, {"b", "load1"}});
  EXPECT_EQ(files(), 0);
  load({{"c", large}, {"d", "load2"}, {"e", "load2"}});
  EXPECT_EQ(files(), 1);
  load({{"c", large}, {"e", "load3"}});
  write("d", "later");
  must(store->sync());
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(value_of("b") + value_of("d") + value_of("e"), "load1laterload3");
    store.reset();
    store = open();
  }
}

TEST(BulkStore, CompactionErasesWhatTheFilterDropsFromALoadedFile) {
  const TempDir folder = must(TempDir::create("waltide-test"));
  const auto store = must(BulkStore::open(folder.path() / "store", [](auto key, auto&&...) { return key != "ta"; }));
  const std::string secret = random_hex(16);
  const auto is_on_disk = [&] {
    return std::ranges::any_of(std::filesystem::directory_iterator(folder.path() / "store"), [&](const auto& file) {
      return must(read_file(file.path())).contains(secret.substr(8, 12));
    });
  };
  const std::string large = random_hex(1 << 20);
  store->stage_sorted(std::vector<BulkStore::Entry>{{"ta", secret}, {"tb", large}});
  must(store->write());
  ASSERT_TRUE(is_on_disk());
  must(store->compact("t"));
  EXPECT_FALSE(is_on_disk());
}

TEST(BulkStore, ReadsInTheOrderOfTheKeysSeeEachWriteAndNoKeyThatIsNotThere) {
  const TempDir folder = must(TempDir::create("waltide-test"));
  const auto store = must(BulkStore::open(folder.path() / "store", [](auto&&...) { return true; }));
  std::map<std::string, std::string> expected;
  const auto key_of = [](int number) { return fmt::format("{:05}", number); };
  const auto put = [&](int number, const std::string& value) {
    store->stage(key_of(number), expected[key_of(number)] = value);
  };
  for (int number = 0; number < 5000; ++number) {
    if (number % 7 != 0) put(number, std::string(number % 1000 == 1 ? 300'000 : 20, 'x') + key_of(number));
  }
  must(store->write());
  for (int number = 0; number < 5100; ++number) {
    if (number % 100 == 50) {
      put(number + 3, "newer");
      must(store->write());
    }
    std::string value;
    ASSERT_EQ(must(store->get(key_of(number), value)), expected.contains(key_of(number))) << number;
    ASSERT_EQ(value, expected[key_of(number)]) << number;
  }
}

}  // namespace
}  // namespace base
