#pragma once

#include "sinks/keyed/config.h"

namespace sinks::keyed {

/// Tells which places a sink's other sources keep their tables in. Another process may be the one that writes them.
class OtherSources {
 public:
  /// A table's name with its source's, by its place.
  using Places = std::map<std::string, std::string>;

  /// `spec` and `options` must outlive it.
  OtherSources(const SinkSpec& spec, std::string own, const Options& options, std::stop_token stop)
      : spec_(spec), own_(std::move(own)), options_(options), stop_(std::move(stop)) {}

  /// As their stored states have them now.
  base::Result<Places> places();

 private:
  const SinkSpec& spec_;
  const std::string own_;
  const Options& options_;
  const std::stop_token stop_;
  std::map<std::string, std::unique_ptr<Target>> targets_;  ///< By source. They are only read.
};

}  // namespace sinks::keyed
