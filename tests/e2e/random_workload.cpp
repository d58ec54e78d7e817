#include "tests/e2e/random_workload.h"

#include "base/tasks/worker.h"
#include "base/text/encoding.h"
#include "tests/support/expect.h"

namespace e2e {
namespace {

using base::pg::Connection;

constexpr int kWriters = 3;
constexpr int kKeys = 400;

constexpr const char* kSchema = R"(
  create schema audit;
  create unlogged table audit.old_rows (xid bigint, old jsonb);
  create function audit.keep() returns trigger language plpgsql as $$
    begin insert into audit.old_rows values (txid_current(), to_jsonb(old)); return null; end $$;
  create procedure audit.watch(name text) language plpgsql as $$ begin
    execute format('alter table %I alter body set storage external', name);
    execute format('create trigger audit after update or delete on %I for each row execute function audit.keep()', name);
    end $$;
  create type mood as enum ('m0');
  create table steady (id int primary key, n int, body text);
  create table pairs (id int, tag text default 'a', n int, body text, primary key (tag, id));
  create table whole (id int primary key, n int, body text); alter table whole replica identity full;
  create table bag (id int, n int, body text); alter table bag replica identity full;
  create table shifting (id int primary key, n int, body text, xmood mood);
  create table heir (primary key (id)) inherits (shifting);
  create table spare_0 (id int primary key, n int, body text);
  create table parts (id int primary key, n int, body text, xpart int) partition by range (id);
  do $$ declare name text; begin
    foreach name in array '{steady,pairs,whole,bag,shifting,heir,spare_0,parts}'::text[] loop call audit.watch(name); end loop;
    for i in 0..3 loop
      execute format('create table parts_%s partition of parts for values from (%s) to (%s)', i, i * 100, i * 100 + 100);
    end loop;
    foreach name in array '{steady,pairs,whole,bag,shifting,heir,spare_0,parts}'::text[] loop
      execute format('insert into %I (id, n, body) select n, 0, repeat(md5(n::text), n %% 2 * 80) from generate_series(0, 399) n
                      where n %% 3 > 0', name);
    end loop;
  end $$)";

class RandomSession {
 public:
  RandomSession(const std::string& url, uint64_t seed)
      : connection_(support::must(Connection::open(url))), random_(seed) {
    support::must(connection_.run("set search_path = public; set deadlock_timeout = '50ms'"));
  }

  /// Each says whether it committed.
  bool change_rows() {
    bool open = run("begin");
    for (int left = 1 + below(5); open && left > 0; --left) {
      const int dice = below(10);
      if (dice < 2) open = run("savepoint s");
      const bool done = open && run(row_statement());
      open = dice < 2 ? open && run(done && dice == 0 ? "release s" : "rollback to s") : done;
      // Stays open while others commit.
      if (below(20) == 0) std::this_thread::sleep_for(base::Millis(below(60)));
    }
    const bool commits = open && below(12) > 0;
    return run(commits ? "commit" : "rollback") && commits;
  }

  bool change_schema() {
    std::string statements = schema_statement();
    if (statements.starts_with("vacuum")) return run(statements);
    // Statements in one text are one transaction.
    if (below(3) == 0) statements = fmt::format("{}; {}; {}", row_statement(), statements, row_statement("shifting"));
    return run(statements);
  }

  int below(int bound) { return static_cast<int>(random_() % bound); }

 private:
  /// Deadlocks, constraints, objects that are gone or there already, and enum labels that are, or are not yet
  /// committed.
  bool run(const std::string& sql) {
    const base::Result<base::pg::Rows> rows = connection_.run(sql);
    if (rows) return true;
    for (const char* expected :
         {"40", "23", "42P01", "42P07", "42701", "42703", "42710", "42809", "22023", "22P02", "55P04"}) {
      if (connection_.sqlstate().starts_with(expected)) return false;
    }
    throw std::runtime_error(sql + ": " + rows.error().text());
  }

  template <size_t kCount>
  std::string pick(const char* const (&choices)[kCount]) {
    return choices[below(kCount)];
  }

  std::string body() {
    return below(3) == 0 ? fmt::format("repeat(md5('{}'), 80)", random_())
                         : pick({"null", "''", "'short'", R"(E'tab\t"\\')"});
  }

  std::string row_statement(std::string table = "") {
    if (table.empty())
      table = pick(
          {"steady", "steady", "pairs", "whole", "bag", "shifting", "shifting", "heir", "parts", "spare_0", "spare_1"});
    const int id = below(kKeys);
    const std::string where = table == "bag" && below(2) == 0
                                  ? fmt::format("ctid = (select min(ctid) from bag where id = {})", id)
                                  : fmt::format("id between {} and {}", id, id + below(2) * below(8));
    switch (below(9)) {
      case 0:
      case 1:
        return fmt::format(
            "insert into {} (id, n, body) select n, 0, {} from generate_series({}, least({}, {})) n on conflict do "
            "nothing",
            table, body(), id, id + below(table == "bag" ? 4 : 8), kKeys - 1);
      case 2:
        return fmt::format("delete from {} where {}", table, where);
      case 3:
        return fmt::format("update {} set id = {} where id = {}", table, below(kKeys), id);
      case 4:
        return fmt::format("update {} set body = {} where {}", table, body(), where);
      case 5:
        if (table == "pairs") return fmt::format("update pairs set tag = '{}' where {}", pick({"a", "b"}), where);
        if (table != "shifting") break;
        return fmt::format(
            "update shifting set xmood = (select m from unnest(enum_range(null::mood)) m order by random() limit 1) "
            "where {}",
            where);
      case 6:
        if (table != "shifting" && table != "parts" && table != "bag") break;
        return fmt::format("update {} set x{} = '{}' where {}", table, below(3), below(100), where);
      default:
        break;
    }
    return fmt::format("update {} set n = n + 1 where {}", table, where);
  }

  std::string schema_statement() {
    const std::string table = pick({"shifting", "shifting", "shifting", "parts", "bag"});
    const std::string alter = fmt::format("alter table {} ", table);
    const int column = below(3);
    const int part = below(4);
    const std::string bounds = fmt::format("for values from ({}) to ({})", part * 100, part * 100 + 100);
    const int spare = below(2);
    switch (below(21)) {
      case 0:
      case 1:
      case 2:
        return fmt::format("{}add x{} {} {}", alter, column, pick({"int", "text"}),
                           pick({"", "default '7'", "default (random() * 99)::int"}));
      case 3:
        return fmt::format("{}drop x{}", alter, column);
      case 4:
        return fmt::format("{}drop x{}, add x{} int {}", alter, column, column, pick({"", "default 3"}));
      case 5:
        return fmt::format("{}rename x{} to x{}", alter, column, below(3));
      case 6:
        return fmt::format("{0}rename x0 to x; {0}rename x1 to x0; {0}rename x to x1", alter);
      case 7:
        return fmt::format("{0}alter x{1} drop default, alter x{1} type {2} using x{1}::int + 1", alter, column,
                           pick({"int", "bigint", "text"}));
      case 8:
        return pick({"truncate spare_0", "truncate bag, whole", "vacuum full shifting", "vacuum full parts",
                     "vacuum analyze steady"});
      case 9:
        return "alter table shifting replica identity " + pick({"full", "default", "default"});
      case 10:
        return fmt::format("alter type mood add value 'm{}'", below(6));
      case 11:
        return fmt::format("alter type mood rename value 'm{}' to 'm{}'", below(6), below(6));
      case 12:
        return fmt::format("{} table parts_{}", pick({"truncate", "drop"}), part);
      case 13:
      case 14:
        return fmt::format("create table parts_{} partition of parts {}", part, bounds);
      case 15:
        // A detached partition has no trigger, and version 14 can still publish its changes as its table's.
        return fmt::format(
            "alter table parts detach partition parts_{0}; {3}; update parts_{0} set xpart = {1}; {3}; delete from "
            "parts_{0} "
            "where id % 9 = 0;"
            "alter table parts attach partition parts_{0} {2}",
            part, below(100), bounds,
            fmt::format("insert into audit.old_rows select txid_current(), to_jsonb(p) from parts_{} p", part));
      case 16:
        return fmt::format(
            "drop table if exists spare_{0}; create table spare_{0} (id int primary key, n int, body text); "
            "call audit.watch('spare_{0}'); insert into spare_{0} select * from steady where id % 2 = 0",
            spare);
      case 17:
        return "alter table spare_0 rename to spare; alter table spare_1 rename to spare_0; alter table spare rename "
               "to spare_1";
      case 18:
        return fmt::format("alter table spare_{} rename to spare_{}", spare, 1 - spare);
      case 19:
        return pick({"drop table heir",
                     "create table heir (primary key (id)) inherits (shifting); call audit.watch('heir'); "
                     "insert into heir select * from only shifting where id % 2 = 0"});
      default:
        return pick({"create index shifting_n on shifting (n)", "drop index if exists shifting_n"});
    }
  }

  Connection connection_;
  std::mt19937_64 random_;
};

}  // namespace

RandomWorkload::RandomWorkload(std::string url, uint64_t seed) : url_(std::move(url)), seeds_(seed) {
  support::Database database(url_);
  database(kSchema);
}

support::AllowedAdditions RandomWorkload::tables_that_go() {
  support::AllowedAdditions additions;
  for (const std::string table : {"heir", "spare_0", "spare_1"}) {
    std::string keys = "*seen_";
    base::append_hex(keys, base::sha256("store.replica shop.public." + table).substr(0, 8));
    additions.insert({table, keys + "*"});
  }
  return additions;
}

void RandomWorkload::start() {
  for (int number = 0; number <= kWriters; ++number) {
    sessions_.emplace_back(
        [this, number, seed = seeds_()](const std::stop_token& stop) { run_session(stop, seed, number == 0); });
  }
}

void RandomWorkload::stop() {
  sessions_.clear();
  if (!failure_.empty()) throw std::runtime_error(failure_);
}

void RandomWorkload::run_session(const std::stop_token& stop, uint64_t seed, bool alters) {
  try {
    RandomSession session(url_, seed);
    // Schema changes come in bursts, with time in between for repairs to finish.
    while (base::sleep_for(stop,
                           base::Millis(alters ? session.below(3) / 2 * session.below(1200) + 5 : session.below(40)))) {
      if (alters ? session.change_schema() : session.change_rows()) ++(alters ? schema_changes_ : commits_);
    }
  } catch (const std::exception& error) {
    const std::scoped_lock lock(mutex_);
    failure_ = error.what();
  }
}

}  // namespace e2e
