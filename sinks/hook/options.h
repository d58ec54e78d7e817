#pragma once

#include <map>
#include <variant>

#include "base/clock.h"
#include "sinks/rules/rule.h"
#include "sinks/rules/template.h"

namespace sinks {

struct HookFilter {
  std::vector<schemas::Op> ops;  ///< Empty for all but read.
  std::optional<Rule> where;
  std::optional<Rule> becomes;
  bool initial = false;  ///< Rows of the first copy count too.
};

struct WebhookTarget {
  std::string url;
  std::vector<std::string> secrets;  ///< Each signs every request, so there are two while one replaces another.
  std::map<std::string, std::string> headers;
  std::string method = "POST";
  std::optional<Template> body;  ///< By default, the event.
};

struct SlackTarget {
  std::string url;
  std::optional<Template> text;  ///< By default, a summary of the change.
};

struct HookOptions {
  HookFilter filter;
  std::variant<WebhookTarget, SlackTarget> target;
  bool start_earliest = false;
  int concurrency = 16;
  base::Millis timeout = base::Seconds(15);
  std::optional<base::Millis> dead_letter_after;
};

/// Checks all that can be checked without a table. Its errors are kUsage, and never repeat a secret or a URL.
base::Result<> validate(const HookOptions& options);

/// Checks the rules and the template against a table's columns, and that its events hold the values that they need.
base::Result<> check_hook(const HookOptions& options, const schemas::TableSchema& table);

}  // namespace sinks
