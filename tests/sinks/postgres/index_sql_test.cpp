#include <gtest/gtest.h>

#include "sinks/postgres/schema_object_sql.h"

namespace sinks::postgres {
namespace {

std::optional<IndexSql> apart(schemas::SchemaObject::Kind kind, const std::string& definition) {
  const database::Table table = database::Table::of({.name = {"s", "t"}});
  return index_sql(table.name, "a\"b", schema_object_sql(table, {kind}, "a\"b", definition).make);
}

TEST(IndexSql, AnIndexOrAPlainUniqueConstraintCanBeBuiltConcurrently) {
  using enum schemas::SchemaObject::Kind;
  EXPECT_EQ(apart(kIndex, "USING gin (x)")->create_concurrently,
            R"(create index concurrently "a""b" on "s"."t" USING gin (x))");
  EXPECT_EQ(apart(kUniqueIndex, "USING btree (x)")->attach, "");
  const IndexSql unique = apart(kUnique, "UNIQUE (x) INCLUDE (y)").value();
  EXPECT_EQ(unique.create, R"(create unique index "a""b" on "s"."t" (x) INCLUDE (y))");
  EXPECT_EQ(unique.attach, R"(alter table "s"."t" add constraint "a""b" UNIQUE using index "a""b")");
  EXPECT_FALSE(apart(kUnique, "UNIQUE (x) DEFERRABLE"));
  EXPECT_FALSE(apart(kUnique, "UNIQUE NULLS NOT DISTINCT (x)"));
  EXPECT_FALSE(apart(kCheck, "CHECK (x > 0)"));
}

}  // namespace
}  // namespace sinks::postgres
