#pragma once

#include "sinks/hook/delivery.h"
#include "sinks/hook/plan.h"
#include "sinks/hook/target.h"

namespace sinks::hook {

/// Decides which records a hook gets, and makes their bodies. It does no I/O. For one thread.
class Composer {
 public:
  /// Both must outlive the composer, and so must each table that it is given.
  Composer(const HookOptions& options, const Target& target) : options_(options), target_(target) {}

  /// False if the stamp alone shows that the hook does not get the record.
  [[nodiscard]] bool wants(const schemas::Stamp& stamp) const;

  /// For a record that it wants(). Nothing if the rules leave it out. An error recurs until the settings change.
  base::Result<std::optional<Delivery>> compose(const base::kafka::Message& record, const schemas::Stamp& stamp,
                                                const schemas::TableSchema& table);

 private:
  base::Result<const Plan*> plan_for(const schemas::TableSchema& table);

  const HookOptions& options_;
  const Target& target_;
  std::map<const schemas::TableSchema*, Plan> plans_;
  schemas::EventDecoder decoder_;
  base::Arena arena_;
};

}  // namespace sinks::hook
