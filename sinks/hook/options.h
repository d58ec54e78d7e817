#pragma once

#include <optional>
#include <vector>

#include "base/net/http_client.h"
#include "rules/rule.h"
#include "rules/template.h"
#include "sinks/hook/lookup/settings.h"
#include "sinks/hook/target_settings.h"
#include "stream/avro/registry_address.h"

namespace sinks {

struct HookFilter {
  std::vector<schemas::Op> ops;  ///< Empty for all but read.
  std::optional<rules::Rule> where;
  std::optional<rules::Rule> becomes;
  bool initial = false;                   ///< Rows of the first copy count too.
  bool resolves = false;                  ///< An update that ends `becomes` is sent too.
  bool needs_whole_transactions = false;  ///< So a change that it does not take can be a gap too.
};

struct HookBatch {
  int size = 100;
  base::Millis wait{};  ///< How long an event may wait for others to fill its batch.
};

struct HookOptions {
  HookFilter filter;
  hook::TargetSettings target;
  bool per_transaction = false;  ///< One request has all the changes of a source transaction.
  bool start_earliest = false;
  int concurrency = 16;  ///< For each worker.
  base::Millis timeout = base::Seconds(15);
  std::optional<base::Millis> dead_letter_after;
  std::optional<rules::Template> resolved;  ///< Takes the place of the body or text when a condition ends.
  std::optional<base::Millis> cooldown;
  std::optional<HookBatch> batch;
  std::optional<double> rate_limit;  ///< Requests a second, for all workers together.
  base::Millis max_backoff = base::Seconds(30);
  base::TlsFiles tls;
  bool stop_on_gap = false;
  int workers = 1;  ///< In each process.
  hook::LookupSettings lookups;
  stream::RegistryAddress registry;  ///< Of its plain topics.
};

}  // namespace sinks
