#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sinks/hook/options.h"
#include "sinks/kind.h"

namespace sinks::hook {

/// A kind of sink that sends events to an HTTP endpoint or a mail server. The filters, the delivery keys, the checks
/// and the worker are the same for all of them. The value of the kind's key is a URL, or a mapping with `url` in it.
class HookKind : public Kind {
 public:
  [[nodiscard]] KindSchema schema() const final;
  [[nodiscard]] PlacementClass placement() const final { return PlacementClass::kManyPerNode; }
  [[nodiscard]] bool reads_plain_topics() const final { return true; }
  base::Result<std::shared_ptr<const SinkConfig>> read(const base::Setting& sink,
                                                       std::span<const SourceSummary> sources) const final;
  [[nodiscard]] std::shared_ptr<const base::StatusDetails> read_status(const base::Json& entry) const final;
  base::Result<> establish_start(const stream::Client& client, const SinkSpec& spec, const SinkSummary& summary,
                                 const FindCurrentPosition& present) const final;

  /// Describes the value of the kind's key, for editors.
  [[nodiscard]] virtual std::string target_description() const = 0;
  /// The keys of that mapping, `url` among them, as the `properties` of a JSON Schema.
  [[nodiscard]] virtual base::Json target_keys() const = 0;
  /// Those that it must have. A bare URL will do only if that is all.
  [[nodiscard]] virtual std::vector<std::string> required_keys() const { return {"url"}; }
  /// Reads those keys of `target`, whose URL has been read.
  virtual base::Result<TargetSettings> read_target(const base::Setting& target, std::string url) const = 0;
  /// Completes the options that were read from `sink`, as with defaults of the kind's own. They must stay valid.
  virtual void complete_options(const base::Setting& /*sink*/, HookOptions& /*options*/) const {}
};

/// Whether sinks of this kind can be replayed, and have gaps and dead letters.
bool is_hook_kind(const Kind& kind);

class HookConfig final : public SinkConfig {
 public:
  explicit HookConfig(HookOptions options) : options_(std::move(options)) {}

  /// Null if the sink is no hook.
  static const HookConfig* of(const Sink& sink) { return dynamic_cast<const HookConfig*>(sink.config.get()); }

  [[nodiscard]] const HookOptions& options() const { return options_; }

  [[nodiscard]] SinkSummary summary() const override;
  [[nodiscard]] std::string source_settings() const override {
    return options_.lookups.source_settings() + options_.registry.digest();
  }
  [[nodiscard]] std::unique_ptr<base::Worker> make_worker(const stream::Client& client, const SinkSpec& spec,
                                                          int32_t index) const override;
  [[nodiscard]] std::vector<Finding> check(const CheckContext& context) const override;
  /// The part of check() that needs no source: it tests the endpoint, if that can be done without delivering anything.
  base::Result<> check_endpoint(const std::stop_token& stop) const;
  base::Result<> check_plain_topics() const override;
  base::Result<> check_format(const base::Setting& sink, const std::string& source,
                              const schemas::EventFormat& format) const override;

 private:
  const HookOptions options_;
};

/// The options for a HookAdmin on a node that cannot read the hook's settings: no target, and no filter.
HookOptions options_from_summary(const SinkSummary& summary);

}  // namespace sinks::hook
