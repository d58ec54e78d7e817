#include "sinks/clickhouse/clickhouse_target.h"

#include "sinks/clickhouse/catalog.h"
#include "sinks/clickhouse/entry_reader.h"
#include "sinks/clickhouse/insert_plan.h"
#include "sinks/clickhouse/server.h"
#include "sinks/clickhouse/state_table.h"

namespace sinks::clickhouse {
namespace {

using base::Result;
using keyed::Copy;

class ClickHouseTarget final : public keyed::Target {
 public:
  ClickHouseTarget(std::unique_ptr<Client> client, const keyed::TargetConfig::Access& access, YearRange years)
      : client_(std::move(client)),
        state_(*client_, access.owner),
        catalog_(*client_, access.owner, access.replaces_existing),
        encoder_(years) {}

  Result<keyed::StateRecords> claim() override {
    WT_TRY(prepare_database(*client_));
    return state_.claim();
  }
  Result<> store(StateTable::Records records) override { return state_.store(records); }
  Result<> check_claim() override { return state_.check_claim(); }
  Result<keyed::StateRecords> load() override { return state_.load(); }

  Result<> add_request(const std::string& request) override {
    WT_TRY(prepare_database(*client_));
    return state_.set_request(request, true);
  }
  Result<std::vector<std::string>> requests() override { return state_.requests(); }
  Result<> remove_request(const std::string& request) override { return state_.set_request(request, false); }

  Result<std::vector<base::Error>> check_rights(std::span<const Copy> /*copies*/) override {
    return check_database(*client_);
  }
  Result<> check_place(const Copy& copy) override {
    WT_TRY(catalog_.check_place(copy));
    return {};
  }
  Result<> create(const Copy& copy) override { return catalog_.create(copy); }
  Result<> alter(const Copy& from, const Copy& to) override {
    plans_.erase(from.id);
    return catalog_.alter(from, to);
  }
  Result<> publish(const Copy& copy) override {
    // A replaced worker that gets past this shows an older copy, until its successor next looks at the views.
    if (state_.has_claimed()) WT_TRY(state_.check_claim());
    return catalog_.publish(copy);
  }
  Result<std::vector<keyed::FoundCopy>> list_copies() override { return catalog_.list_copies(); }
  Result<> drop(const keyed::FoundCopy& copy) override {
    plans_.erase(copy.id);
    return catalog_.drop(copy);
  }

  Result<std::vector<keyed::Rejection>> write(std::span<const keyed::CopyWrites> batch) override {
    std::vector<keyed::Rejection> rejections;
    std::vector<Client::Insert> inserts;
    for (const keyed::CopyWrites& each : batch) {
      const InsertPlan& plan = plan_for(*each.copy);
      std::string body = plan.encode(each.writes, encoder_, rejections);
      if (!body.empty()) inserts.push_back({plan.sql(), std::move(body)});
    }
    const Result<> inserted = client_->insert(std::move(inserts));
    if (inserted) return rejections;
    // A successor may have dropped a column, which is then no fault of the table's.
    if (inserted.error().kind == base::ErrorKind::kPermanent && state_.has_claimed()) WT_TRY(state_.check_claim());
    return base::Failure(inserted.error());
  }

  Result<keyed::Entry> expected_entry(const Copy& copy, schemas::Row row) override {
    const StoredTable& table = plan_for(copy).table();
    std::vector<std::string> values;
    for (const StoredColumn& column : table.columns) {
      Result<std::string> value = encoder_.encode(column.type, row[values.size()]);
      if (!value) return base::within(value.error(), "column {}", column.shown_name);
      values.push_back(*std::move(value));
    }
    return make_entry(copy, table, std::vector<std::string_view>(values.begin(), values.end()));
  }
  Result<> scan(const Copy& copy, const EntryVisitor& visit) override {
    return EntryReader(*client_, copy, visit).scan();
  }
  Result<> read(const Copy& copy, std::span<const std::string> names, const EntryVisitor& visit) override {
    return EntryReader(*client_, copy, visit).read(names);
  }

 private:
  const InsertPlan& plan_for(const Copy& copy) {
    return plans_[copy.id].try_emplace(copy.shape.version, client_->database(), copy).first->second;
  }

  const std::unique_ptr<Client> client_;
  StateTable state_;
  Catalog catalog_;
  ValueEncoder encoder_;
  std::map<std::string, std::map<int32_t, InsertPlan>> plans_;  ///< By the copy's id and its shape's version.
};

}  // namespace

Result<std::unique_ptr<keyed::Target>> open_target(const ServerUrl& url, const keyed::TargetConfig::Access& access) {
  WT_ASSIGN(auto endpoint, keyed::HttpEndpoint::open("ClickHouse", url.base, access.tls, access.stop));
  auto client = std::make_unique<Client>(std::move(endpoint), url.database);
  WT_ASSIGN(const YearRange years, probe_server(*client));
  return std::make_unique<ClickHouseTarget>(std::move(client), access, years);
}

}  // namespace sinks::clickhouse
