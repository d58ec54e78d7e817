#include <filesystem>

#include "stream/client/client.h"
#include "tests/e2e/rig.h"

namespace e2e {
namespace {

class Values : public Rig {
 protected:
  /// Sends the table's rows through the copy and through the stream, alone and in bulk. Its key is an integer `id`.
  void round_trip(const std::string& table, const std::string& columns) {
    start();
    sync();
    source(fmt::format("insert into {0} (id, {1}) select -id, {1} from {0}", table, columns));
    sync();
    source(fmt::format(
        "insert into {0} (id, {1}) select copy * 100 + id, {1} from {0}, generate_series(1, 70) copy where id > 0",
        table, columns));
    sync();
    source(fmt::format("update {0} set ({1}) = row({1})", table, columns));
    sync();
    // The old rows now come from a row store that was rebuilt from the events, as a standby's is.
    stop();
    std::filesystem::remove_all(node.data_dir() + "/rows");
    source(fmt::format("update {} set id = id", table));
    start();
    sync();
    std::map<int64_t, base::Json> rows;
    for (const LoggedEvent& event : read_topic(node.brokers(), "shop.public." + table)) {
      base::Json row = event.value["after"];
      EXPECT_TRUE(event.op() != "u" || event.value["before"].dump() == row.dump()) << event.value.dump();
      const int64_t id = std::abs(row["id"].integer()) % 100;
      row.set("id", 0);
      EXPECT_EQ(rows.try_emplace(id, row).first->second.dump(), row.dump()) << "the copy and the stream disagree";
    }
  }
};

TEST_F(Values, NumbersKeepEveryDigit) {
  source(
      R"(create table t (id int primary key, big bigint, exact numeric, wide float8, narrow float4, doc jsonb, cash money);
    insert into t values (1, 9223372036854775807, 2.500, 0.1::float8 + 0.2, 3.4e38, '{"n": 18446744073709551617}', 12.34),
      (2, -9007199254740993, 'NaN', '-0', 'Infinity', '0.10', -1), (3, null, '-Infinity', 5e-324, 'NaN', '"7"', null),
      (4, 0, 1e-40, '-Infinity', 1e-45, 'null', 0))");
  round_trip("t", "big, exact, wide, narrow, doc, cash");
}

TEST_F(Values, TimesIgnoreTheDatabasesSettings) {
  for (const char* setting : {"timezone = 'Pacific/Chatham'", "datestyle = 'German'", "intervalstyle = iso_8601",
                              "extra_float_digits = -3", "bytea_output = escape"}) {
    source(std::string("alter database shop set ") + setting);
    target(std::string("alter database replica set ") + setting);
  }
  source(
      R"(create table t (id int primary key, d date, plain timestamp, zoned timestamptz, clock timetz, span interval, f float8, b bytea);
    insert into t values (1, '2025-02-03', '2025-02-03 04:05:06.789', '2025-02-03 04:05:06+02', '23:59:59.5-03:30', '-2 mons 3 days -4 us', 1 / 3.0, '\xfe00'),
      (2, '0099-12-31 BC', '0001-02-03 BC', '0001-02-03 00:00+00 BC', '24:00+00', '1000000 hours', 0, ''),
      (3, '-infinity', 'infinity', '20000-01-01 00:00+00', null, '0', null, null))");
  round_trip("t", "d, plain, zoned, clock, span, f, b");
}

TEST_F(Values, TextKeepsEveryCharacter) {
  source(R"(create table t (id int primary key, s text default 'unset', padded char(4), raw json, x xml);
    insert into t values (1, E'tab\there\nline\rback\\slash\b\f\x0b\x1f"', 'a', E'{"k": 1,\n "k": 2}', '<a>b</a>text'),
      (2, E'\\N', '', '[]', null), (3, '', null, null, ''), (4, null, 'é😀', '"\u00e9"', null), (5, E'\\.', '\.', '1', null))");
  round_trip("t", "s, padded, raw, x");
}

TEST_F(Values, ArraysAndUserTypesReachTheTarget) {
  source(
      R"(create schema kinds; create extension citext schema kinds; create type kinds.size as enum ('small', 'it''s big');
    create domain cents as numeric(9, 2) not null; create domain scores as int[]; create type span as range (subtype = float8);
    create type parcel as (size kinds.size, weight cents, tags text[]);
    create table t (id int primary key, words text[], grid int[], boxes box[], blobs bytea[], times timestamptz[], flags bool[],
      floats float8[], sizes kinds.size[], price cents, s scores, p parcel, ps parcel[], r span, m span_multirange, name kinds.citext, bits varbit, v int2vector);
    insert into t values
      (1, array['null', null, '', 'a "b" \c', '{,}'], '{{1,2},{3,null}}', '{(1,1),(0,0);(2,2),(1,1)}', array['\x00ff'::bytea, ''],
       array['2025-01-01 00:00+00'::timestamptz, 'infinity'], '{t,f,null}', '{NaN,1.5,-Infinity}', '{small,"it''s big"}', 1.5, '{1}',
       ('small', 2, '{"x y"}'), array[('small', 2, '{a}')::parcel, null], '[1,2.5)', '{[1,2),[3,4)}', 'MiXed', '0011', '1 2'),
      (2, '{}', '[-1:0]={5,6}', null, '[2:2]={"\\x01"}', '{}', null, '{}', null, 0, null, null, '{}', 'empty', '{}', null, '', null))");
  round_trip("t", "words, grid, boxes, blobs, times, flags, floats, sizes, price, s, p, ps, r, m, name, bits, v");
}

TEST_F(Values, EveryBuiltInTypeAndItsArrayComesOutTheSame) {
  source(R"(create table samples (type regtype primary key, value text); insert into samples values
    ('bool', 't'), ('bytea', '\x00ff'), ('"char"', '\'), ('name', 'a "b"'), ('int2', '-32768'), ('int4', '7'), ('int8', '-1'),
    ('int2vector', '1 2'), ('oidvector', '3 4'), ('text', 'NULL'), ('oid', '4294967295'), ('tid', '(0,1)'), ('xid', '9'),
    ('xid8', '18446744073709551615'), ('cid', '3'), ('json', '{"a": 1e2}'), ('jsonb', '[1.0, "\\"]'), ('jsonpath', '$.a ? (@ > 1)'),
    ('xml', '<a b="c"/>'), ('point', '(0.1,NaN)'), ('lseg', '[(0,0),(1,1)]'), ('path', '((0,0),(1,1))'), ('box', '(1,1),(0,0)'),
    ('polygon', '((0,0),(1,1),(1,0))'), ('line', '{1,2,3}'), ('circle', '<(0,0),2>'), ('float4', '1e-7'), ('float8', '-1e300'),
    ('money', '-1234.56'), ('macaddr', '08:00:2b:01:02:03'), ('macaddr8', '08:00:2b:01:02:03:04:05'), ('inet', '::1/64'),
    ('cidr', '10.0.0.0/8'), ('aclitem', 'postgres=r/postgres'), ('bpchar', 'a  '), ('varchar', ' '), ('date', '0044-03-15 BC'),
    ('time', '24:00'), ('timetz', '01:02:03.4+05:45'), ('timestamp', '1999-12-31 23:59:59.999999'), ('timestamptz', '1800-01-01 00:00+01'),
    ('interval', '-1 year 2 days -00:00:00.5'), ('bit', '1'), ('varbit', ''), ('numeric', '0.000'), ('uuid', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
    ('pg_lsn', '16/B374D848'), ('tsvector', $$'a b':1A 'c'$$), ('tsquery', 'a & !b:*'), ('txid_snapshot', '10:20:12'), ('pg_snapshot', '10:20:'),
    ('refcursor', 'c'), ('regproc', 'now'), ('regprocedure', 'abs(int)'), ('regoper', '||/'), ('regoperator', '+(int,int)'),
    ('regclass', 'pg_class'), ('regcollation', '"C"'), ('regtype', 'int[]'), ('regrole', 'postgres'), ('regnamespace', 'public'),
    ('regconfig', 'english'), ('regdictionary', 'simple'), ('int4range', '[1,)'), ('int8range', 'empty'), ('numrange', '(1.0,2.50]'),
    ('tsrange', '[2020-01-01,infinity)'), ('tstzrange', '[2020-01-01 00:00+02,)'), ('daterange', '(,2020-01-01)'),
    ('int4multirange', '{[1,2),[5,9)}'), ('int8multirange', '{}'), ('nummultirange', '{(,0.0]}'), ('tsmultirange', '{[2020-01-01,)}'),
    ('tstzmultirange', '{[2020-01-01 00:00+02,)}'), ('datemultirange', '{[2020-01-01,2021-01-01)}'))");
  // The server's own types without an array have no input function, and neither has the one for index entries.
  EXPECT_EQ(source.value(R"(select string_agg(typname, ' ') from pg_type where typnamespace = 'pg_catalog'::regnamespace
    and typtype in ('b', 'r', 'm') and typarray <> 0 and oid not in (select type from samples))"),
            "gtsvector");
  const base::pg::Rows parts = source(R"(select string_agg(format('v%s %s, a%1$s %2$s[]', type::oid, type), ', '),
    string_agg(format('v%s, a%1$s', type::oid), ', '),
    string_agg(format('%L, %L', value, format('{"%s"%sNULL}', regexp_replace(value, '["\\]', '\\\&', 'g'), typdelim)), ', ')
    from samples join pg_type on oid = type)");
  source(fmt::format("drop table samples; create table t (id int primary key, {}); insert into t values (1, {})",
                     parts.view(0, 0), parts.view(0, 2)));
  round_trip("t", parts.text(0, 1));
}

TEST_F(Values, GeneratedColumnsAreComputedByTheTarget) {
  source(
      "create table t (id int primary key, doubled int generated always as (n * 2) stored, n int); insert into t (id, "
      "n) values (1, 4)");
  round_trip("t", "n");
}

TEST_F(Values, AGeneratedColumnWaitsForItsFunctionInTheTarget) {
  const std::string function = "create function twice(n int) returns int language sql immutable return n * 2";
  source(function + "; create table t (id int primary key, doubled int generated always as (twice(id)) stored)");
  source("insert into t values (4)");
  start();
  EXPECT_THAT(table_failure("public.t"),
              testing::AllOf(HasSubstr("public.twice"), HasSubstr("generated columns (doubled), so create there")));
  target(function);
  sync();
}

TEST_F(Values, AGeneratedKeyIsNamedAsTheReasonForARefusal) {
  source("create table t (n int, id int generated always as (n * 2) stored primary key)");
  EXPECT_THAT(support::run_waltide({"check", pipeline_file()}).output,
              testing::AllOf(HasSubstr("generated column id"), HasSubstr("primary key of ordinary columns")));
}

TEST_F(Values, ALatin1DatabaseGivesUtf8) {
  must(server->create_database("old", "encoding 'LATIN1'"));
  source = Database(source_url = server->url("old"));
  source(
      "create table heartbeat (id serial primary key); create table t (id int primary key, s text); insert into t "
      "values (1, 'Größe')");
  round_trip("t", "s");
}

TEST_F(Values, BytesThatAreNoTextStopTheSourceUntilTheyAreCorrected) {
  must(server->create_database("raw", "encoding 'SQL_ASCII'"));
  source = Database(source_url = server->url("raw"));
  source(
      "create table heartbeat (id serial primary key); create table t (id int primary key, s text); insert into t "
      "values (1, 'Größe')");
  start();
  source(R"(insert into t values (2, convert_from('\xe9', 'SQL_ASCII')))");
  EXPECT_THAT(node.await_state("shop", "failed")["error"].text(), HasSubstr("SELECT pg_drop_replication_slot("));
  source("update t set s = 'é' where id = 2");
  ASSERT_TRUE(eventually(
      [&] { return source.value_or_error("select pg_drop_replication_slot('waltide_store_shop')").empty(); }));
  sync();
}

TEST_F(Values, LargeValuesThatDidNotChangeAreKept) {
  source(R"(create table t (id int primary key, n int, body text); alter table t alter body set storage external;
    insert into t select n, 0, repeat(n::text, 5000) from generate_series(1, 100) n)");
  source_keys = ", before: keys";
  start();
  source("update t set n = 1 where id = 1");
  sync();
  source("update t set n = 2");
  sync();
  source("insert into t select n, 0, repeat('z', 5000) from generate_series(101, 200) n; update t set n = 3");
  sync();
  source("update t set id = id + 1000; insert into t values (1, 0, repeat(md5('big'), 300000))");
  sync();
  const auto events = read_topic(node.brokers(), "shop.public.t");
  const auto update = std::ranges::find(events, "u", &LoggedEvent::op);
  ASSERT_NE(update, events.end());
  EXPECT_FALSE(update->value["after"].has("body"));
  EXPECT_EQ(update->value["unchanged"].dump(), R"(["body"])");
}

TEST_F(Values, AnyLegalNameWorks) {
  source(
      R"(create schema "Odd.Schema"; create table "Odd.Schema"."say ""hi""; --" ("from" text primary key, "%s {} $1" text);
    create table "x y" (id int primary key); create table x_y (id int primary key); create table "X_Y" (id int primary key);
    create table "größe" ("é" int primary key); insert into "Odd.Schema"."say ""hi""; --" values ('a''b', 'c'))");
  start();
  source(R"(insert into "Odd.Schema"."say ""hi""; --" select n || '''); --', null from generate_series(1, 100) n;
    insert into "x y" values (1); insert into x_y values (2); insert into "X_Y" values (3); insert into "größe" values (4))");
  sync();
  source(R"(update "Odd.Schema"."say ""hi""; --" set "%s {} $1" = 'new')");
  sync();
}

TEST_F(Values, KeysOfEveryKindWork) {
  source(R"(create extension citext; create extension ltree; create type pair as (a int, b text);
    create table composite_key (a int, b text, n int, primary key (b, a));
    create table only_key (a int, b int, primary key (a, b));
    create table by_index (id int primary key, code text not null unique); alter table by_index replica identity using index by_index_code_key;
    create table folded_case (name citext primary key, n int); create table paths (path ltree primary key, n int);
    create table of_pairs (p pair primary key, n int); create table decimals (d numeric primary key, n int);
    create table deferred (id int primary key deferrable); alter table deferred replica identity full;
    insert into composite_key select n % 7, 'k' || n, 0 from generate_series(1, 1500) n;
    insert into only_key select n, n from generate_series(1, 1500) n;
    insert into by_index select n, 'c' || n from generate_series(1, 1500) n;
    insert into folded_case select case when n % 2 = 0 then 'a' else 'B' end || n, 0 from generate_series(1, 1500) n;
    insert into paths select ('top.n' || n)::ltree, 0 from generate_series(1, 1500) n;
    insert into of_pairs select (n, 'x')::pair, 0 from generate_series(1, 1500) n;
    insert into decimals select n, 0 from generate_series(1, 1500) n; insert into deferred select generate_series(1, 100))");
  start();
  sync();
  for (const char* rows : {"where ctid = '(0,1)'", ""}) {
    source(fmt::format(
        R"(update composite_key set a = a + 1, n = n + 1 {0}; update only_key set b = b + 1 {0}; update by_index set id = -id {0};
      update folded_case set name = upper(name), n = 1 {0}; update paths set n = n + 1 {0}; update of_pairs set n = n + 1 {0};
      update decimals set d = d * 1.0 {0})",
        rows));
    sync();
  }
  source(
      "update deferred set id = id + 1; delete from paths; delete from of_pairs where (p).a < 5; update only_key set a "
      "= a");
  sync();
}

TEST_F(Values, ATableWithoutAKeyCountsItsDuplicates) {
  source(R"(create table t (n int, place point, doc json); alter table t replica identity full;
    insert into t select n % 3, '(1,2)', '{}' from generate_series(1, 300) n; insert into t values (null, null, null), (null, null, null))");
  start();
  sync();
  source("delete from t where ctid = (select min(ctid) from t where n is null)");
  sync();
  source(
      "delete from t where ctid in (select ctid from t where n = 1 limit 40); update t set n = 7 where ctid in (select "
      "ctid from t where n = 2 limit 30)");
  sync();
  source("update t set n = n");
  sync();
}

TEST_F(Values, EventsHaveTheDocumentedShape) {
  source(
      "create table products (id int primary key, name text, stock int, price numeric(6, 2)); alter table products "
      "replica identity full;"
      "insert into products values (7, 'Mug', 12, 4.5)");
  start();
  const std::string xid = source.value("update products set stock = 9 returning txid_current()");
  source("update products set id = 8");
  source("delete from products");
  source("truncate products");
  sync();
  std::vector<LoggedEvent> events = read_topic(node.brokers(), "shop.public.products");
  std::ranges::sort(events, {}, &LoggedEvent::position);
  std::vector<std::string> story;
  for (const LoggedEvent& event : events) {
    story.push_back(
        fmt::format("{} {} {} {}", event.op(), event.key, event.value["before"].dump(), event.value["after"].dump()));
    if (!event.key.empty()) {
      EXPECT_EQ(event.partition, schemas::partition_for(event.key, 3));
    }
  }
  const auto mug = [](int id, int stock) {
    return fmt::format(R"({{"id":{},"name":"Mug","stock":{},"price":"4.50"}})", id, stock);
  };
  ASSERT_THAT(story, testing::ElementsAre(
                         R"(r {"id":7} null )" + mug(7, 12), R"(u {"id":7} )" + mug(7, 12) + " " + mug(7, 9),
                         R"(d {"id":7} )" + mug(7, 9) + " null", R"(c {"id":8} null )" + mug(8, 9),
                         R"(d {"id":8} )" + mug(8, 9) + " null", "t  null null", "t  null null", "t  null null"));
  const base::Json& origin = events[1].value["source"];
  EXPECT_THAT(origin.keys(), testing::ElementsAre("name", "db", "schema", "table", "txId", "lsn", "ts_ms"));
  EXPECT_THAT(origin.texts(), testing::ElementsAre("shop", "shop", "public", "products", xid, testing::_, testing::_));
  EXPECT_NEAR(static_cast<double>(origin["ts_ms"].integer()), static_cast<double>(base::unix_ms()), 600'000);
}

}  // namespace
}  // namespace e2e
