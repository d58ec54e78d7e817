#include "app/demo/shop.h"

namespace app {
namespace {

using base::Result;
using base::pg::Rows;

constexpr int kProducts = 3;
constexpr int kLowStock = 10;

constexpr const char* kPlaceOrder = R"(
  with sold as (update products set stock = stock - $2::int where id = $1 returning id, price, stock)
  insert into orders (product_id, quantity, total) select id, $2::int, price * $2::int from sold
  returning id, (select stock from sold))";

}  // namespace

Result<> Shop::place_order() {
  const auto quantity = static_cast<int64_t>(3 + orders_ % 2);
  const size_t product = 1 + orders_++ % kProducts;
  WT_ASSIGN(const Rows placed, connection_.run(kPlaceOrder, {std::to_string(product), std::to_string(quantity)}));
  unpaid_.push_back(placed.text(0, 0));
  ++expected_["payment"];
  const int64_t stock = placed.number(0, 1);
  if (stock < kLowStock && stock + quantity >= kLowStock) ++expected_["low_stock"];
  return {};
}

Result<> Shop::trade() {
  if (!unshipped_.empty()) {
    WT_TRY(connection_.run("update orders set status = 'shipped' where id = $1", {unshipped_.front()}));
    unshipped_.pop_front();
    ++expected_["notify"];
  }
  WT_TRY(place_order());
  if (unpaid_.size() > 1 || orders_ == 1) {
    WT_TRY(connection_.run("update orders set status = 'paid' where id = $1", {unpaid_.front()}));
    unshipped_.push_back(unpaid_.front());
    unpaid_.pop_front();
    ++expected_["shipping"];
    ++expected_["notify"];
  }
  WT_TRY(connection_.run("update products set stock = stock + 20 where stock < 4"));
  return {};
}

Result<std::string> shop_summary(base::pg::Connection& connection) {
  WT_ASSIGN(const Rows rows, connection.run(R"(
    select format('%s products and %s orders, checksum %s', count(*) filter (where product), count(*) filter (where not product),
                  left(md5(string_agg(line, ',' order by line)), 8))
    from (select true product, p::text line from public.products p union all select false, o::text from public.orders o) lines)"));
  return rows.text(0, 0);
}

}  // namespace app
