#include "stream/topics.h"

#include <gtest/gtest.h>

namespace stream {
namespace {

TEST(Topics, NeverCollideAndAlwaysFit) {
  EXPECT_EQ(table_topic("shop", {"public", "order_items"}), "shop.public.order_items");
  EXPECT_EQ(table_topic("shop", {"a.b", "c-2e"}), "shop.a-2eb.c-2d2e");
  const std::string spaces(63, ' ');
  EXPECT_EQ(table_topic("shop", {spaces, spaces + "a"}).size(), 249);
  EXPECT_NE(table_topic("shop", {spaces, spaces + "a"}), table_topic("shop", {spaces, spaces + "b"}));
}

}  // namespace
}  // namespace stream
