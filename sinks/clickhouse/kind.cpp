#include "sinks/clickhouse/kind.h"

#include "base/config/json_schema.h"
#include "sinks/clickhouse/clickhouse_target.h"
#include "sinks/clickhouse/table_layout.h"
#include "sinks/keyed/kind/kind.h"

namespace sinks::clickhouse {
namespace {

using base::Json;
using base::Result;
using base::Setting;

struct ClickHouseConfig final : keyed::TargetConfig {
  ServerUrl url;
  std::vector<keyed::TableSetting> order_by;
  std::vector<keyed::TableSetting> partition_by;
  std::vector<keyed::TableSetting> as_text;

  /// Each insert makes a part on the disk, so the server wants few and large ones.
  [[nodiscard]] keyed::Traits traits() const override {
    return {.write_interval = base::Seconds(1), .batch_bytes = 24 << 20};
  }

  Result<keyed::Layout> lay_out(const std::string& source, const schemas::TableSchema& shape,
                                const schemas::TableName& name) const override {
    const auto chosen = [&](const std::vector<keyed::TableSetting>& entries) {
      const Json* value = find_setting(entries, source, shape);
      return value == nullptr ? Json() : *value;
    };
    return lay_out_table(shape, keyed::flat_name(name),
                         {chosen(order_by).texts(), chosen(partition_by).text(), chosen(as_text).texts()});
  }

  [[nodiscard]] bool can_alter(const keyed::Copy& from, const keyed::Copy& to) const override {
    return can_alter_table(from, to);
  }

  [[nodiscard]] std::map<std::string, std::vector<keyed::TableSetting>> table_settings() const override {
    return {{"order_by", order_by}, {"partition_by", partition_by}, {"as_text", as_text}};
  }

  Result<std::unique_ptr<keyed::Target>> connect(const Access& access) const override {
    return open_target(url, access);
  }
};

Result<Json> read_text(const Setting& value) {
  WT_ASSIGN(std::string text, value.text());
  return Json(std::move(text));
}

Result<Json> read_column_names(const Setting& value) {
  WT_ASSIGN(const std::vector<Setting> items, value.items());
  Json names = Json::array();
  for (const Setting& item : items) {
    WT_ASSIGN(Json name, read_text(item));
    names.push(std::move(name));
  }
  return names;
}

class ClickHouseKind final : public keyed::KeyedKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "clickhouse"; }
  [[nodiscard]] std::string_view title() const override { return "ClickHouse"; }

  [[nodiscard]] Json own_key() const override {
    namespace schema = base::json_schema;
    const Json columns_by_table = schema::map_of(schema::one_or_many(schema::text(), true));
    const Json keys = schema::properties(
        {{"url", "The server's HTTP interface, with the database as its path.", schema::text()},
         {"order_by", "By table: the columns that its sort key starts with.", columns_by_table},
         {"partition_by", "By table: a column, or day(COLUMN), month(COLUMN) or year(COLUMN).",
          schema::map_of(schema::text())},
         {"as_text", "By table: columns to keep as strings, which hold any value.", columns_by_table}});
    return schema::properties({{"clickhouse", "The URL of a ClickHouse database, or a mapping with `url`.",
                                schema::any_of({schema::text(), schema::object(keys, {"url"})})}});
  }

  Result<std::shared_ptr<const keyed::TargetConfig>> read_target(
      const Setting& value, std::span<const SourceSummary> sources) const override {
    auto config = std::make_shared<ClickHouseConfig>();
    if (value.is_mapping()) {
      WT_TRY(value.expect_keys({"url", "order_by", "partition_by", "as_text"}));
      WT_ASSIGN(config->order_by, keyed::read_table_settings(value["order_by"], sources, read_column_names));
      WT_ASSIGN(config->partition_by, keyed::read_table_settings(value["partition_by"], sources, read_text));
      WT_ASSIGN(config->as_text, keyed::read_table_settings(value["as_text"], sources, read_column_names));
    }
    WT_ASSIGN(config->url, (value.is_mapping() ? value["url"] : value).parsed(ServerUrl::parse));
    return config;
  }
};

}  // namespace

const Kind& kind() {
  static const ClickHouseKind kKind;
  return kKind;
}

}  // namespace sinks::clickhouse
