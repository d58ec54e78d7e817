#include "base/files/whole_file.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

/// The locale "yen", for the servers that are started while it lives.
class YenLocale {
 public:
  YenLocale() {
    must(base::run_command({{"localedef", "-f", "UTF-8", "-i", "ja_JP", folder_.path() / "yen"}}));
    must(base::run_command({{"chmod", "-R", "a+rX", folder_.path()}}));
    ::setenv("LOCPATH", folder_.path().c_str(), 1);
  }
  ~YenLocale() { ::unsetenv("LOCPATH"); }

 private:
  const base::TempDir folder_ = must(base::TempDir::create("waltide-locale"));
};

class Money : private YenLocale, public Rig {};

TEST_F(Money, InAnotherCurrencyIsItsTrueAmountInEventsAndInEachTarget) {
  source("alter database shop set lc_monetary = 'yen'; alter database replica set lc_monetary = 'yen'");
  source("create table prices (id int primary key, price money, earlier money[])");
  const auto insert = [&](int id) {
    source(
        fmt::format("set local lc_monetary = 'yen'; insert into prices values ({}, 1000, '{{-5,null,1234567}}')", id));
  };
  insert(1);
  const std::string file = node.data_dir() + ".db";
  more_sinks = fmt::format("  file: {{from: shop, sqlite: '{}'}}\n", file);
  start();
  insert(2);
  source("update prices set id = id + 10");
  sync();
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.prices")) {
    if (event.op() == "d") continue;
    EXPECT_THAT(event.value.dump(), HasSubstr(R"("price":"1000","earlier":["-5",null,"1234567"])"));
  }
  for (const char* sink : {"replica", "file"})
    EXPECT_EQ(support::run_waltide({"verify", pipeline_file(), sink}).status, 0);
  const std::string stored = must(base::read_file(file)) + base::read_file(file + "-wal").value_or("");
  EXPECT_TRUE(stored.contains(R"(1000["-5",null,"1234567"])"));
  for (const char* ending : {"", "-wal", "-shm"}) {
    EXPECT_EQ(std::filesystem::status(file + ending).permissions(),
              std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  }
}

TEST_F(Money, InsideAnotherTypeIsRefusedWhereItsAmountWouldBeWrong) {
  source("create type priced as (name text, price money); create table offers (id int primary key, items priced[])");
  EXPECT_EQ(support::run_waltide({"check", pipeline_file()}).status, 0);
  source("alter database shop set lc_monetary = 'yen'");
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output,
              HasSubstr("public.offers.items has money inside"));
}

}  // namespace
}  // namespace e2e
