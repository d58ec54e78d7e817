#include <thread>

#include "base/tasks/worker.h"
#include "stream/marks.h"
#include "stream/topics.h"
#include "tests/cluster/shop_cluster.h"
#include "tests/support/records.h"

namespace rig {
namespace {

using base::Json;

class Takeover : public ShopCluster {
 protected:
  /// Takes orders and pays them until it is stopped.
  void trade(const std::stop_token& stop) const {
    support::Database till(shop.url());
    while (base::sleep_for(stop, base::Millis(15))) {
      till(
          "insert into public.orders (customer_id, total) values (2, 19);"
          "update public.products set stock = stock - 1 where id = 2");
      till(
          "update public.orders set status = 'paid' where id = (select min(id) from public.orders where status = "
          "'new')");
    }
  }

  std::set<int64_t> orders_where(const std::string& condition) {
    const base::pg::Rows rows = shop("select id from public.orders where " + condition);
    std::set<int64_t> ids;
    for (int row = 0; row < rows.size(); ++row) ids.insert(rows.number(row, 0));
    return ids;
  }

  /// Kills or freezes the node that runs `part`, or else the controller leader, and brings it back once its work has
  /// moved.
  void strike(const std::string& part, int signal) {
    const Json running = cluster[1].status_of(part)["nodes"];
    Node& victim = cluster[part == "leader" ? cluster.leader() : static_cast<int>(running.items().at(0).integer())];
    const Node& witness = cluster[victim.id % 3 + 1];
    const base::Instant struck = base::now();
    signal == SIGKILL ? void(victim.end(SIGKILL)) : victim.signal(SIGSTOP);
    order_and_await();
    await_streaming(witness, victim.id);
    fmt::print("{} of node {} ({}): all work had moved after {} ms\n", signal == SIGKILL ? "Kill" : "Freeze", victim.id,
               part, std::chrono::duration_cast<base::Millis>(base::now() - struck).count());

    signal == SIGKILL ? start(victim) : victim.signal(SIGCONT);
    await_return(victim);
  }

  void await_return(const Node& victim) {
    const Node& witness = cluster[victim.id % 3 + 1];
    ASSERT_TRUE(eventually(
        [&] { return victim.is_ready() && witness.status_of("payment")["nodes"].dump() == "[1,2,3]"; }, kWaitTimeout));
    cluster.await("every replica to be in sync",
                  [](const Json& view) { return view["partitions"]["under_replicated"].integer() == 0; });
    for (const Node& node : cluster.nodes) await_streaming(node);
  }

  /// A topic's records, without those that a frozen source wrote beyond its successor's fence when it woke.
  std::vector<support::RawRecord> unfenced_records(const std::string& topic) {
    stream::MarkState marks;
    int64_t mark_offset = 0;
    for (const support::RawRecord& mark : support::read_raw_topic(cluster[1].brokers(), stream::marks_topic("shop")))
      marks.apply(mark_offset++, must(stream::decode_mark(mark.value.value())));
    std::vector<support::RawRecord> kept;
    std::map<int32_t, int64_t> offsets;
    for (const support::RawRecord& record : support::read_raw_topic(cluster[1].brokers(), topic)) {
      const schemas::Stamp stamp = must(schemas::Stamp::parse(record.headers.at(schemas::kPositionHeader).value(),
                                                              record.headers.at(schemas::kMetaHeader).value()));
      const int64_t offset = offsets[record.partition]++;
      if (marks.is_void(topic, record.partition, offset, stamp.epoch)) {
        fmt::print("A replaced source wrote {} at offset {}\n", record.value.value_or(""), offset);
      } else {
        kept.push_back(record);
      }
    }
    return kept;
  }

  LocalCluster cluster{3};
};

TEST_F(Takeover, KillsAndFreezesUnderLoadLoseNothing) {
  // So that a node which takes the source over needs its row store.
  shop("alter table public.products replica identity default");
  start_all(cluster);
  const base::Finished applied = apply(cluster[1], kPipeline);
  ASSERT_EQ(applied.status, 0) << applied.errors;
  for (const Node& node : cluster.nodes) await_streaming(node);
  {
    const std::jthread load([this](const std::stop_token& stop) { trade(stop); });
    for (const char* part : {"shop", "replica", "leader"}) {
      for (const int signal : {SIGKILL, SIGSTOP}) ASSERT_NO_FATAL_FAILURE(strike(part, signal));
    }
  }
  order_and_await();
  std::string difference;
  EXPECT_TRUE(eventually([&] { return (difference = support::difference(shop, replica)).empty(); }, kWaitTimeout))
      << difference;
  const std::set<int64_t> placed = orders_where("true");
  const std::set<int64_t> paid = orders_where("status = 'paid'");
  EXPECT_GT(paid.size(), 100);
  EXPECT_TRUE(eventually([&] { return orders_at(payment) == placed && orders_at(shipping) == paid; }, kWaitTimeout))
      << orders_at(payment).size() << " of " << placed.size() << ", " << orders_at(shipping).size() << " of "
      << paid.size();
  // An event that came twice came under one id.
  std::set<std::string> ids;
  for (const std::string& body : payment.accepted()) ids.insert(must(Json::parse(body))["id"].text());
  EXPECT_EQ(ids.size(), placed.size());
  for (const Node& node : cluster.nodes) EXPECT_TRUE(eventually([&] { return node.get("/v1/health").first == 200; }));
}

TEST_F(Takeover, OutboxEventsAndWholeTransactionsComeInOrderThroughKillsAndFreezes) {
  shop("create table public.outbox (id bigint primary key, aggregatetype text, aggregateid text, payload jsonb)");
  start_all(cluster);
  const base::Finished applied = apply(cluster[1], R"(
sources:
  shop: {postgres: "${SHOP_URL}", outbox: public.outbox}
sinks:
  shipping: {from: "topic:outbox.event.order", webhook: "${SHIPPING_URL}"}
  payment: {from: [shop.public.orders, shop.public.order_items], per: transaction, workers: 3, webhook: "${PAYMENT_URL}"}
)");
  ASSERT_EQ(applied.status, 0) << applied.errors;
  for (const Node& node : cluster.nodes) await_streaming(node);
  {
    const std::jthread load([this](const std::stop_token& stop) {
      support::Database till(shop.url());
      while (base::sleep_for(stop, base::Millis(20))) {
        till(R"(insert into public.orders (customer_id, total) values (1, 9);
          insert into public.order_items values (lastval(), 1, 1), (lastval(), 2, 1);
          insert into public.outbox values (lastval(), 'order', 'all', json_build_object('id', lastval()));
          delete from public.outbox)");
      }
    });
    const auto running = [&](const char* part) {
      return static_cast<int>(cluster[1].status_of(part)["nodes"].items().at(0).integer());
    };
    // One of these nodes has the worker that sends the transactions, and one has the source.
    for (const auto& [id, signal] : {std::pair(1, SIGSTOP), {2, SIGSTOP}, {3, SIGSTOP}, {0, SIGKILL}}) {
      Node& victim = cluster[id == 0 ? running("shop") : id];
      signal == SIGKILL ? void(victim.end(SIGKILL)) : victim.signal(SIGSTOP);
      await_streaming(cluster[victim.id % 3 + 1], victim.id);
      const size_t sent = payment.request_count();
      ASSERT_TRUE(eventually([&] { return payment.request_count() > sent + 5; }, kWaitTimeout));
      signal == SIGKILL ? start(victim) : victim.signal(SIGCONT);
      ASSERT_NO_FATAL_FAILURE(await_return(victim));
    }
  }

  const std::set<int64_t> placed = orders_where("true");
  const std::vector<int64_t> expected(placed.begin(), placed.end());
  // A request may come again, so only the first for each order counts.
  const auto arrivals = [](const support::Endpoint& service, const auto& order_of) {
    std::vector<int64_t> orders;
    std::set<int64_t> seen;
    for (const std::string& body : service.accepted()) {
      const int64_t order = order_of(must(Json::parse(body)));
      if (seen.insert(order).second) orders.push_back(order);
    }
    return orders;
  };
  const auto order_with_items = [](const Json& transaction) {
    const auto& events = transaction["events"].items();
    return events.size() == 3 ? events[0]["after"]["id"].integer() : 0;
  };
  const auto order_of_event = [](const Json& event) { return event["id"].integer(); };
  EXPECT_TRUE(eventually(
      [&] {
        return arrivals(payment, order_with_items).size() >= placed.size() &&
               arrivals(shipping, order_of_event).size() >= placed.size();
      },
      kWaitTimeout));
  EXPECT_EQ(arrivals(payment, order_with_items), expected);
  EXPECT_EQ(arrivals(shipping, order_of_event), expected);
  std::vector<int64_t> logged;
  for (const support::RawRecord& record : unfenced_records("outbox.event.order"))
    logged.push_back(order_of_event(record.json()));
  EXPECT_EQ(logged, expected);
}

}  // namespace
}  // namespace rig
