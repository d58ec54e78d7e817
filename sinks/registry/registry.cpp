#include "sinks/registry/registry.h"

#include <algorithm>

#include "base/text/text.h"
#include "sinks/clickhouse/kind.h"
#include "sinks/email/kind.h"
#include "sinks/mysql/kind.h"
#include "sinks/opensearch/kind.h"
#include "sinks/postgres/kind.h"
#include "sinks/redis/kind.h"
#include "sinks/slack/kind.h"
#include "sinks/sqlite/kind.h"
#include "sinks/webhook/kind.h"

namespace sinks {

std::vector<const Kind*>& registered_kinds() {
  static std::vector<const Kind*> kinds = {
      &postgres::kind(),                  //
      &mysql::kind(),                     //
      &sqlite::kind(),                    //
      &clickhouse::kind(),                //
      &opensearch::kind(),                //
      &opensearch::elasticsearch_kind(),  //
      &redis::kind(),                     //
      &redis::valkey_kind(),              //
      &webhook::kind(),                   //
      &slack::kind(),                     //
      &email::kind(),                     //
  };
  return kinds;
}

const Kind* find_kind(std::string_view name) {
  const auto found = std::ranges::find(registered_kinds(), name, &Kind::name);
  return found == registered_kinds().end() ? nullptr : *found;
}

std::string kind_titles(bool (*test)(const Kind&)) {
  std::vector<std::string> titles;
  for (const Kind* kind : registered_kinds()) {
    if (test(*kind)) titles.emplace_back(kind->title());
  }
  if (titles.size() < 2) return base::join(titles, "");
  return fmt::format("{} or {}", base::join(std::span(titles).first(titles.size() - 1), ", "), titles.back());
}

}  // namespace sinks
