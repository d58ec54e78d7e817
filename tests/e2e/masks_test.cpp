#include <filesystem>

#include "base/files/whole_file.h"
#include "base/text/encoding.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

class Masks : public Rig {
 protected:
  void SetUp() override {
    source(R"(create table users (email text primary key, name text, pin int, password text, born date, city text);
      insert into users select 'SECRET' || n, 'SECRET', 1234, 'SECRET', '2000-01-01', 'Oslo' from generate_series(1, 1500) n)");
    source_keys = R"(, exclude_columns: [users.password],
      mask_columns: {public.users.email: {hash: the-hash-key}, '*.name': {text: hidden}, users.pin: null, users.born: {text: '?'}})";
  }

  static std::string hashed(const std::string& value) {
    std::string hash;
    base::append_hex(hash, base::hmac_sha256("the-hash-key", value));
    return hash;
  }

  void await_target(const std::string& query, const std::string& value) {
    EXPECT_TRUE(eventually([&] { return target.value_or_error(query) == value; })) << target.value_or_error(query);
  }

  /// Looks at the files, and at the records too, since those are compressed there.
  void expect_no_secret() {
    const std::string brokers = node.brokers();
    const base::Finished topics = support::run_waltide({"topic", "list", "--all", "--json", "--brokers", brokers});
    const base::Json listed = must(base::Json::parse(topics.output));
    for (const base::Json& topic : listed.items()) {
      if (topic["name"].text().starts_with("__")) continue;
      const base::Finished read = must(
          base::run_command({{"kcat", "-C", "-e", "-q", "-b", brokers, "-t", topic["name"].text(), "-f", "%k %s %h"}}));
      EXPECT_EQ(read.status, 0);
      EXPECT_FALSE(read.output.contains("SECRET") || read.output.contains("the-hash-key")) << topic.dump();
      read_bytes_ += read.output.size();
    }
    EXPECT_GT(read_bytes_, 0);
    stop();
    for (const auto& entry : std::filesystem::recursive_directory_iterator(node.data_dir())) {
      EXPECT_FALSE(entry.is_regular_file() && must(base::read_file(entry.path())).contains("SECRET")) << entry.path();
    }
    EXPECT_THAT(node.log(), Not(HasSubstr("SECRET")));
  }

 private:
  size_t read_bytes_ = 0;
};

TEST_F(Masks, ActOnTheCopyAndTheStreamBeforeAnythingIsStored) {
  start();
  source(
      "update users set email = 'SECRET-new', name = null, city = 'Rome' where email = 'SECRET1'; delete from users "
      "where email = 'SECRET2'");
  await_target("select count(*) from users", "1499");
  EXPECT_EQ(target.value("select users::text from users where city = 'Rome'"),
            "(" + hashed("SECRET-new") + ",,,?,Rome)");
  for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public.users")) {
    if (event.op() != "d" || event.stamp.key_change) continue;
    EXPECT_EQ(
        event.value["before"].dump(),
        fmt::format(R"({{"email":"{}","name":"hidden","pin":null,"born":"?","city":"Oslo"}})", hashed("SECRET2")));
  }
  expect_no_secret();
}

TEST_F(Masks, AColumnDoesNotComeToLightByBeingRenamed) {
  start();
  source("alter table users rename password to pass; update users set city = 'Rome' where email = 'SECRET1'");
  await_target("select count(*) from users where city = 'Rome'", "1");
  source("alter table users rename pass to password");

  stop();
  source(R"(alter table users rename to people; update people set city = 'Bern' where email = 'SECRET2'; commit;
    alter table people rename to users; alter table users rename password to pass;
    update users set city = 'Bern' where email = 'SECRET3'; commit; alter table users rename pass to password)");
  start();
  await_target("select count(*) from users where city = 'Bern'", "2");
  expect_no_secret();
}

TEST_F(Masks, NorByItsPartitionBeingDetached) {
  source(
      R"(create table cards (id int primary key, number text) partition by list (id); create table cards_1 partition of cards default;
    insert into cards values (1, 'SECRET'))");
  source_keys = ", exclude_tables: users, exclude_columns: cards.number";
  start();
  source("alter table cards detach partition cards_1");
  await_target("select cards_1::text from cards_1", "(1)");
  expect_no_secret();
}

TEST_F(Masks, ANewRuleTakesTheOldValuesOutOfTheReplica) {
  const std::string rules = std::exchange(source_keys, "");
  start();
  sync();
  stop();
  source_keys = rules;
  start();
  await_target("select count(*) || ' ' || count(*) filter (where users::text like '%SECRET%') from users", "1500 0");
}

TEST_F(Masks, CheckRefusesAMisspeltRuleAndOneThatWouldTakeTheKey) {
  source_keys = ", exclude_columns: [users.pasword]";
  base::Finished done = support::run_waltide(node.with_flags({"run", pipeline_file()}));
  EXPECT_EQ(done.status, 1);
  EXPECT_THAT(done.errors, HasSubstr("the nearest is public.users.password"));
  source_keys = ", mask_columns: {users.email: null}";
  done = support::run_waltide({"check", pipeline_file()});
  EXPECT_EQ(done.status, 1);
  EXPECT_THAT(done.output, HasSubstr("mask it with a keyed hash"));
}

}  // namespace
}  // namespace e2e
