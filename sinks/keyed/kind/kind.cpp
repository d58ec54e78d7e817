#include "sinks/keyed/kind/kind.h"

#include "base/config/json_schema.h"
#include "base/config/tls_keys.h"
#include "sinks/database/kind/keys.h"
#include "sinks/keyed/apply/keyed_sink.h"
#include "sinks/keyed/kind/checks.h"

namespace sinks::keyed {
namespace {

using base::Result;
using base::Setting;

/// In the order of database::Existing.
const Setting::Keys kExisting = {"refuse", "replace"};

}  // namespace

KindSchema KeyedKind::schema() const {
  namespace schema = base::json_schema;
  return {"keyed", own_key(),
          schema::properties({{"existing", "What to do about a table, index or key that this sink did not write.",
                               schema::choice(kExisting)},
                              {"tls", "Paths of PEM files.", base::tls_schema()}},
                             database::table_keys())};
}

std::vector<SecretKey> KeyedKind::secret_keys() const {
  return {{std::string(name()), SecretKey::Form::kConnectionString},
          {fmt::format("{}.url", name()), SecretKey::Form::kConnectionString}};
}

Result<std::shared_ptr<const SinkConfig>> KeyedKind::read(const Setting& sink,
                                                          std::span<const SourceSummary> sources) const {
  Options options;
  WT_ASSIGN(options.target, read_target(sink[std::string(name())], sources));
  WT_ASSIGN(const size_t existing, sink["existing"].present() ? sink["existing"].choice(kExisting) : 0);
  options.tables.existing = static_cast<database::Existing>(existing);
  WT_TRY(database::read_table_keys(sink, sources, options.tables));
  WT_ASSIGN(options.tls, base::read_tls(sink["tls"]));
  return std::make_shared<const KeyedConfig>(std::move(options));
}

Result<std::vector<TableSetting>> read_table_settings(const Setting& mapping, std::span<const SourceSummary> sources,
                                                      const std::function<Result<base::Json>(const Setting&)>& read) {
  std::vector<TableSetting> settings;
  WT_ASSIGN(const std::vector<Setting> entries, mapping.entries());
  for (const Setting& entry : entries) {
    WT_ASSIGN(base::Json value, read(entry));
    settings.push_back({database::read_tables(entry.key(), sources), std::move(value)});
  }
  return settings;
}

std::unique_ptr<base::Worker> KeyedConfig::make_worker(const stream::Client& client, const SinkSpec& spec,
                                                       int32_t /*index*/) const {
  return make_sink(client, spec, options_);
}

std::vector<Finding> KeyedConfig::check(const CheckContext& context) const { return check_sink(options_, context); }

Result<> KeyedConfig::check_format(const Setting& sink, const std::string& source,
                                   const schemas::EventFormat& format) const {
  if (format.traits().data_lost.empty()) return {};
  return sink.refuse(base::bad_usage("this sink cannot read source {}, since `format: {}` loses data, such as {}",
                                     source, format.kind().name(), format.traits().data_lost)
                         .fix("give the sink a second source on the same database, with `format: waltide`"));
}

}  // namespace sinks::keyed
