#include "schemas/money.h"

#include <gtest/gtest.h>

namespace schemas {
namespace {

std::string rescaled(std::string_view text, int32_t digits) {
  std::string out;
  append_rescaled_money(out, text, digits);
  return out;
}

TEST(Money, KeepsItsCountOfCoinsInEitherDirection) {
  EXPECT_EQ(rescaled("$10.00", 0), "1000");
  EXPECT_EQ(rescaled("$0.00", 0), "0");
  EXPECT_EQ(rescaled("-$0.05", 3), "-0.005");
  EXPECT_EQ(rescaled("-$92,233,720,368,547,758.08", 2), "-92233720368547758.08");
  EXPECT_EQ(rescaled("7", kMoneyDigitsInC), "0.07");
  EXPECT_EQ(rescaled(R"([0:1][1:2]={{$0.01,NULL},{"$1,234.56",-$2.00}})", 0), "[0:1][1:2]={{1,NULL},{123456,-200}}");
}

}  // namespace
}  // namespace schemas
