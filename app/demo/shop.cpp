#include "app/demo/shop.h"

namespace app {
namespace {

using base::Result;
using base::pg::Rows;

constexpr int kProducts = 3;
constexpr int kCustomers = 2;
constexpr int kLowStock = 10;

constexpr const char* kAddItem = R"(
  with sold as (update products set stock = stock - $3::int where id = $2 returning id, stock)
  insert into order_items select $1::bigint, id, $3::int from sold returning (select stock from sold))";

constexpr const char* kOpenOrder = R"(
  insert into orders (customer_id, total)
  select $1::int, sum(price * quantity) from products join (values ($2::int, $3::int), ($4::int, $5::int)) items (id, quantity) using (id)
  returning id)";

}  // namespace

Result<> Shop::add_item(const std::string& order, size_t product, int64_t quantity) {
  WT_ASSIGN(const Rows added, connection_.run(kAddItem, {order, std::to_string(product), std::to_string(quantity)}));
  const int64_t stock = added.number(0, 0);
  if (stock < kLowStock && stock + quantity >= kLowStock) ++expected_["low_stock"];
  ++expected_["payment items"];
  return {};
}

Result<> Shop::place_order() {
  const auto quantity = static_cast<int64_t>(3 + orders_ % 2);
  const size_t customer = 1 + orders_ % kCustomers;
  const size_t product = 1 + orders_++ % kProducts;
  const size_t extra = 1 + product % kProducts;
  WT_TRY(connection_.run("begin"));
  WT_ASSIGN(const Rows placed, connection_.run(kOpenOrder, {std::to_string(customer), std::to_string(product),
                                                            std::to_string(quantity), std::to_string(extra), "1"}));
  const std::string& order = unpaid_.emplace_back(placed.text(0, 0));
  WT_TRY(add_item(order, product, quantity));
  WT_TRY(add_item(order, extra, 1));
  WT_TRY(connection_.run("commit"));
  ++expected_["payment"];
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
    select format('%s products and %s orders, checksum %s', count(*) filter (where kind = 'product'),
                  count(*) filter (where kind = 'order'), left(md5(string_agg(line, ',' order by line)), 8))
    from (select 'product' kind, p::text line from public.products p
          union all select 'customer', c::text from public.customers c
          union all select 'order', o::text from public.orders o
          union all select 'item', i::text from public.order_items i) lines)"));
  return rows.text(0, 0);
}

}  // namespace app
