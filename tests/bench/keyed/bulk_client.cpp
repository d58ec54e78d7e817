#include "tests/bench/keyed/bulk_client.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>

#include "base/files/temp_dir.h"
#include "base/net/http_client.h"
#include "base/net/url.h"
#include "tests/bench/support/measure.h"
#include "tests/keyed/clickhouse/clickhouse_server.h"
#include "tests/keyed/redis/redis_server.h"
#include "tests/support/expect.h"

namespace bench {
namespace {

using base::Json;
using support::Database;
using support::must;

constexpr int64_t kRowsPerInsert = 100'000;
constexpr int64_t kRowsPerBulk = 20'000;
constexpr int kSenders = 2;

base::HttpReply try_call(const std::string& method, const std::string& url, std::string body) {
  return must(base::HttpClient::call({method, url, {{"Content-Type", "application/json"}}, std::move(body)},
                                     base::Seconds(10), kWaitTimeout, {}));
}

std::string call(const std::string& method, const std::string& url, std::string body = "") {
  base::HttpReply reply = try_call(method, url, std::move(body));
  if (reply.status != 200) throw std::runtime_error(reply.failure + reply.body.substr(0, 500));
  return std::move(reply.body);
}

/// Uses up the requests, with as many at once as keeps the server from waiting for the client.
void send_all(std::vector<std::string>& requests, const std::function<void(std::string)>& send) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> senders(kSenders);
  for (std::future<void>& sender : senders) {
    sender = std::async(std::launch::async, [&] {
      for (size_t turn = next++; turn < requests.size(); turn = next++) send(std::move(requests[turn]));
    });
  }
  for (std::future<void>& sender : senders) sender.get();
  requests.clear();
}

/// The id and the JSON of each order, some at a time.
void for_each_page(Database& source, int64_t rows, const std::function<void(const base::pg::Rows&)>& visit) {
  for (int64_t done = 0; done < rows; done += kRowsPerBulk)
    visit(source(fmt::format("select id, to_json(orders) from orders where id > {} and id <= {} order by id", done,
                             done + kRowsPerBulk)));
}

/// Inserts RowBinary into a table that is defined as the sink's.
class ClickHouseClient final : public BulkClient {
 public:
  explicit ClickHouseClient(keyed_tests::Store& store)
      : server_(dynamic_cast<keyed_tests::ClickHouseServer&>(store)), url_("http://" + store.address().text() + "/") {}

  bool has(int64_t id, const std::string& status) override {
    return server_.try_query(fmt::format("select status from analytics.orders where id = {}", id)).value_or("") ==
           status;
  }

  bool has_all(int64_t rows, const std::string& status) override {
    return server_.query(fmt::format("select count() from analytics.orders where status = '{}'", status)) ==
           std::to_string(rows);
  }

  void prepare(Database& /*source*/, int64_t rows) override {
    const std::string table = server_.stored_table("orders");
    server_.query("create table if not exists default.peer as " + table);
    const std::string id = server_.query(
        "select name from system.columns where database = 'default' and table = 'peer' and comment = 'id'");
    for (int64_t done = 0; done < rows; done += kRowsPerInsert) {
      requests_.push_back(
          call("POST", url_,
               fmt::format("select * from {0} final where {1} > {2} and {1} <= {3} order by {1} format RowBinary",
                           table, id, done, done + kRowsPerInsert)));
    }
  }

  void send() override {
    std::string url = url_ + "?async_insert=0&query=";
    base::append_percent_encoded(url, "insert into default.peer format RowBinary");
    send_all(requests_, [&](std::string request) { call("POST", url, std::move(request)); });
  }

 private:
  keyed_tests::ClickHouseServer& server_;
  const std::string url_;
  std::vector<std::string> requests_;
};

/// Posts `_bulk` requests to an index with the sink's mapping.
class OpenSearchClient final : public BulkClient {
 public:
  explicit OpenSearchClient(keyed_tests::Store& store) : url_("http://" + store.address().text() + "/") {
    constexpr int kWarmUpRequests = 10;
    constexpr int kWarmUpRows = 5000;
    std::string request;
    for (int id = 0; id < kWarmUpRows; ++id)
      append(request, std::to_string(id),
             fmt::format(R"({{"id":{0},"note":"note {0}","at":"2024-01-01T00:00:00Z"}})", id));
    for (int turn = 0; turn < kWarmUpRequests; ++turn) bulk("warm-up", request);
    call("DELETE", url_ + "warm-up");
  }

  bool has(int64_t id, const std::string& status) override {
    const base::HttpReply reply = try_call("GET", fmt::format("{}orders/_doc/{}?_source=status", url_, id), "");
    return reply.status == 200 && must(Json::parse(reply.body))["_source"]["status"].text() == status;
  }

  bool has_all(int64_t rows, const std::string& status) override {
    call("POST", url_ + "orders/_refresh");
    return must(Json::parse(call("GET", url_ + "orders/_count?q=status:" + status)))["count"].integer() == rows;
  }

  void prepare(Database& source, int64_t rows) override {
    if (!std::exchange(has_index_, true)) {
      const Json indexes = must(Json::parse(call("GET", url_ + "orders/_mapping")));
      const Json& properties = indexes[indexes.keys().at(0)]["mappings"]["properties"];
      call("PUT", url_ + "peer", Json::object({{"mappings", Json::object({{"properties", properties}})}}).dump());
    }
    for_each_page(source, rows, [&](const base::pg::Rows& page) {
      std::string& request = requests_.emplace_back();
      for (int row = 0; row < page.size(); ++row) append(request, page.view(row, 0), page.view(row, 1));
    });
  }

  void send() override {
    send_all(requests_, [&](std::string request) { bulk("peer", std::move(request)); });
    call("POST", url_ + "peer/_refresh");
  }

 private:
  static void append(std::string& request, std::string_view id, std::string_view document) {
    request += fmt::format("{{\"index\":{{\"_id\":\"{}\"}}}}\n{}\n", id, document);
  }

  void bulk(const std::string& index, std::string request) {
    if (must(Json::parse(call("POST", url_ + index + "/_bulk?filter_path=errors", std::move(request))))["errors"] !=
        Json(false))
      throw std::runtime_error("the server has refused a document");
  }

  const std::string url_;
  bool has_index_ = false;
  std::vector<std::string> requests_;
};

/// Gives `redis-cli --pipe` a file of SET commands.
class RedisClient final : public BulkClient {
 public:
  explicit RedisClient(keyed_tests::Store& store) : store_(store) {}

  bool has(int64_t id, const std::string& status) override { return have({id}, status); }

  /// By a sample that has several rows of each of the sink's batches.
  bool has_all(int64_t rows, const std::string& status) override {
    constexpr int64_t kStep = 200;
    std::vector<int64_t> ids;
    for (int64_t id = rows; id > 0; id -= kStep) ids.push_back(id);
    return have(ids, status);
  }

  void prepare(Database& source, int64_t rows) override {
    std::ofstream file(folder_.path() / "commands");
    for_each_page(source, rows, [&](const base::pg::Rows& page) {
      for (int row = 0; row < page.size(); ++row) {
        const std::string key = fmt::format("peer:{}", page.view(row, 0));
        file << fmt::format("*3\r\n$3\r\nSET\r\n${}\r\n{}\r\n${}\r\n{}\r\n", key.size(), key, page.view(row, 1).size(),
                            page.view(row, 1));
      }
    });
  }

  void send() override {
    base::Process pipe = must(base::Process::start(
        {.arguments = {"redis-cli", "-h", store_.address().host, "-p", std::to_string(store_.address().port), "--pipe"},
         .input = folder_.path() / "commands"}));
    if (pipe.wait(kWaitTimeout) != 0) throw std::runtime_error("redis-cli --pipe has failed");
  }

 private:
  bool have(const std::vector<int64_t>& ids, const std::string& status) {
    const std::string member = fmt::format(R"("status":"{}")", status);
    return std::ranges::all_of(read_cached_orders(store_, ids),
                               [&](const std::string& row) { return row.contains(member); });
  }

  keyed_tests::Store& store_;
  base::TempDir folder_ = must(base::TempDir::create("waltide-bench"));
};

}  // namespace

std::unique_ptr<BulkClient> make_clickhouse_client(keyed_tests::Store& store) {
  return std::make_unique<ClickHouseClient>(store);
}

std::unique_ptr<BulkClient> make_opensearch_client(keyed_tests::Store& store) {
  return std::make_unique<OpenSearchClient>(store);
}

std::unique_ptr<BulkClient> make_redis_client(keyed_tests::Store& store) {
  return std::make_unique<RedisClient>(store);
}

std::vector<std::string> read_cached_orders(keyed_tests::Store& store, std::span<const int64_t> ids) {
  std::vector<std::string> command = {"MGET"};
  for (const int64_t id : ids) command.push_back(fmt::format("orders:{}", id));
  const Json values = dynamic_cast<keyed_tests::RedisServer&>(store)(command);
  std::vector<std::string> rows;
  for (const Json& value : values.items()) rows.push_back(value.is_null() ? "" : value.text());
  return rows;
}

}  // namespace bench
