#pragma once

#include "sinks/keyed/config.h"
#include "sinks/kind.h"

namespace sinks::keyed {

/// A kind of sink whose target keeps an entry for each key. The keys beside its own, the checks and the worker are the
/// same for all of them, and each supplies a TargetConfig.
class KeyedKind : public Kind {
 public:
  [[nodiscard]] KindSchema schema() const final;
  /// Its own key, or `url` below that.
  [[nodiscard]] std::vector<SecretKey> secret_keys() const override;
  [[nodiscard]] PlacementClass placement() const final { return PlacementClass::kOnePerNode; }
  base::Result<std::shared_ptr<const SinkConfig>> read(const base::Setting& sink,
                                                       std::span<const SourceSummary> sources) const final;

  /// The `properties` of a JSON Schema with the kind's own key.
  [[nodiscard]] virtual base::Json own_key() const = 0;
  /// Reads the value of the kind's own key. It connects to nothing.
  virtual base::Result<std::shared_ptr<const TargetConfig>> read_target(
      const base::Setting& value, std::span<const SourceSummary> sources) const = 0;
};

/// Reads a mapping from tables, as `where` names them, to what `read` makes of each value. It may be absent.
base::Result<std::vector<TableSetting>> read_table_settings(
    const base::Setting& mapping, std::span<const SourceSummary> sources,
    const std::function<base::Result<base::Json>(const base::Setting&)>& read);

class KeyedConfig final : public SinkConfig {
 public:
  explicit KeyedConfig(Options options) : options_(std::move(options)) {}

  /// Null if the sink is of another core.
  static const KeyedConfig* of(const Sink& sink) { return dynamic_cast<const KeyedConfig*>(sink.config.get()); }

  [[nodiscard]] const Options& options() const { return options_; }

  [[nodiscard]] std::unique_ptr<base::Worker> make_worker(const stream::Client& client, const SinkSpec& spec,
                                                          int32_t index) const override;
  [[nodiscard]] std::vector<Finding> check(const CheckContext& context) const override;
  [[nodiscard]] bool hides_rows() const override { return !options_.tables.filters.empty(); }
  base::Result<> check_format(const base::Setting& sink, const std::string& source,
                              const schemas::EventFormat& format) const override;

 private:
  const Options options_;
};

}  // namespace sinks::keyed
