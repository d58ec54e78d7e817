#pragma once

#include <deque>
#include <map>

#include "base/postgres/connection.h"

namespace app {

/// The demo's application. It writes to the database of examples/shop.sql, and knows nothing of Waltide.
class Shop {
 public:
  explicit Shop(base::pg::Connection connection) : connection_(std::move(connection)) {}

  /// Takes an order, has an earlier one paid and a still earlier one shipped, and restocks what has run out.
  base::Result<> trade();

  /// How many messages each sink of the examples should have sent so far, by its name. Under "payment items" are the
  /// items that came in one message with their order and an address.
  [[nodiscard]] const std::map<std::string, size_t>& expected() const { return expected_; }

 private:
  base::Result<> place_order();
  base::Result<> add_item(const std::string& order, size_t product, int64_t quantity);

  base::pg::Connection connection_;
  std::deque<std::string> unpaid_;
  std::deque<std::string> unshipped_;
  size_t orders_ = 0;
  std::map<std::string, size_t> expected_ = {
      {"payment", 0}, {"payment items", 0}, {"shipping", 0}, {"notify", 0}, {"low_stock", 0}};
};

/// A summary of the shop's rows. Two databases with the same rows have the same summary.
base::Result<std::string> shop_summary(base::pg::Connection& connection);

}  // namespace app
