#include "sinks/postgres/generated.h"

#include <gtest/gtest.h>

namespace sinks::postgres {
namespace {

TEST(GeneratedColumns, UseOnlyTheColumnsThatTheyName) {
  const schemas::GeneratedColumn column{
      .expression = R"sql(public.pad((upper(unit_price) || 'it''s note'::text), "A ""b", (at).city, list[1:last]))sql"};
  for (const char* name : {"unit_price", "A \"b", "at", "list", "last"}) EXPECT_TRUE(uses(column, name)) << name;
  for (const char* name : {"unit", "upper", "note", "s", "text", "A", "b", "city", "public", "pad", ","})
    EXPECT_FALSE(uses(column, name)) << name;
}

}  // namespace
}  // namespace sinks::postgres
