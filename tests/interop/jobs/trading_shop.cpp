#include "tests/interop/jobs/trading_shop.h"

#include "base/files/whole_file.h"
#include "base/tasks/worker.h"

namespace interop {
namespace {

/// Places one order, and takes some earlier ones a step further.
constexpr const char* kTrade = R"(
  set search_path = public;
  insert into orders (customer_id, total) values (1 + floor(random() * 20), random() * 1000);
  update orders set total = total + 0.01 where id = lastval() - 2;
  with paid as (update orders set status = 'paid' where id = lastval() - 4 and id % 3 > 0 returning id)
    insert into ever_paid select id from paid;
  delete from orders where id = lastval() - 8 and id % 4 = 0)";

}  // namespace

void TradingShop::open(const std::string& example) {
  shop("create table public.ever_paid (id bigint primary key)");
  shop("insert into public.customers select id, 'name', 'address' from generate_series(3, 20) id");
  for (int order = 0; order < 100; ++order) shop(kTrade);
  shop("delete from public.ever_paid where id not in (select id from public.orders)");
  start_all(cluster);
  cluster.await_rest();
  const base::Finished applied = apply(cluster[1], support::must(base::read_file(source_folder() / example)));
  if (applied.status != 0) throw std::runtime_error(applied.errors);
  await_streaming(cluster[1]);
  trading_ = std::jthread([url = shop.url()](const std::stop_token& stop) {
    for (support::Database till(url); base::sleep_for(stop, base::Millis(40));) till(kTrade);
  });
}

void TradingShop::kill_each_node(const std::function<void()>& await_progress) {
  interop::kill_each_node(cluster, [this] { start_all(cluster); }, await_progress);
}

Words TradingShop::rows_of(const std::string& query) {
  const base::pg::Rows rows = shop("select translate(result::text, ',()', ' ') from (" + query + ") result");
  Words lines;
  for (int row = 0; row < rows.size(); ++row) lines.emplace_back(rows.text(row, 0));
  return lines;
}

}  // namespace interop
