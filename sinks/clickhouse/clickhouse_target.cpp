#include "sinks/clickhouse/clickhouse_target.h"

#include "sinks/clickhouse/catalog.h"
#include "sinks/clickhouse/entry_reader.h"
#include "sinks/clickhouse/insert_plan.h"
#include "sinks/clickhouse/restore_check.h"
#include "sinks/clickhouse/server.h"
#include "sinks/clickhouse/state_table.h"

namespace sinks::clickhouse {
namespace {

using base::Result;
using keyed::Copy;

/// Follows the id of a copy that cannot be trusted. The core then misses its own, and keeps this one as it does a
/// stranger's: for users to read until a new one is complete.
constexpr std::string_view kRestoredSuffix = "-restored";

class ClickHouseTarget final : public keyed::Target {
 public:
  ClickHouseTarget(std::unique_ptr<Client> client, const keyed::TargetConfig::Access& access, YearRange years)
      : client_(std::move(client)),
        state_(*client_, access.owner),
        catalog_(*client_, access.owner, access.replaces_existing),
        restores_(*client_),
        encoder_(years) {}

  Result<keyed::StateRecords> claim() override {
    WT_TRY(prepare_database(*client_));
    WT_ASSIGN(keyed::StateRecords records, state_.claim());
    WT_TRY(catalog_.drop_staged([&] { return state_.check_claim(); }));
    WT_TRY(restores_.adopt(records));
    RestoreCheck::erase_own(records);
    return records;
  }
  Result<> store(StateTable::Records records) override {
    RestoreCheck::Records all = restores_.take_changes();
    all.insert(all.end(), records.begin(), records.end());
    return state_.store(all);
  }
  Result<> check_claim() override { return state_.check_claim(); }
  Result<keyed::StateRecords> load() override {
    WT_ASSIGN(keyed::StateRecords records, state_.load());
    RestoreCheck::erase_own(records);
    return records;
  }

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
    return catalog_.publish(copy, state_.token(),
                            [&] { return state_.has_claimed() ? state_.check_claim() : Result<>(); });
  }
  Result<std::vector<keyed::FoundCopy>> list_copies() override {
    WT_ASSIGN(const std::vector<ListedCopy> listed, catalog_.list_copies());
    WT_ASSIGN(const std::set<std::string> restored, restores_.find_restored(listed));
    std::vector<keyed::FoundCopy> copies;
    for (const ListedCopy& each : listed) {
      copies.push_back(each.copy);
      if (restored.contains(each.copy.id)) copies.back().id += kRestoredSuffix;
    }
    return copies;
  }
  Result<> drop(const keyed::FoundCopy& found) override {
    keyed::FoundCopy copy = found;
    if (copy.id.ends_with(kRestoredSuffix)) copy.id.resize(copy.id.size() - kRestoredSuffix.size());
    plans_.erase(copy.id);
    return catalog_.drop(copy);
  }

  Result<std::vector<keyed::Rejection>> write(std::span<const keyed::CopyWrites> batch) override {
    std::vector<keyed::Rejection> rejections;
    std::vector<Client::Insert> inserts;
    std::vector<std::pair<const Copy*, uint64_t>> highest_versions;
    for (const keyed::CopyWrites& each : batch) {
      const InsertPlan& plan = plan_for(*each.copy);
      InsertPlan::Encoded encoded = plan.encode(each.writes, encoder_, rejections);
      if (encoded.body.empty()) continue;
      inserts.push_back({plan.sql(), std::move(encoded.body)});
      highest_versions.emplace_back(each.copy, encoded.highest_version);
    }
    WT_TRY(restores_.before_write(batch));
    const Result<> inserted = client_->insert(std::move(inserts));
    if (inserted) {
      for (const auto& [copy, version] : highest_versions) restores_.after_write(copy->id, version);
      return rejections;
    }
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
  RestoreCheck restores_;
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
