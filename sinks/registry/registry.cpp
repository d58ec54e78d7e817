#include "sinks/registry/registry.h"

#include <algorithm>

#include "base/text/text.h"
#include "sinks/mysql/kind.h"
#include "sinks/postgres/kind.h"
#include "sinks/slack/kind.h"
#include "sinks/sqlite/kind.h"
#include "sinks/webhook/kind.h"

namespace sinks {

std::vector<const Kind*>& registered_kinds() {
  static std::vector<const Kind*> kinds = {
      &postgres::kind(),  //
      &mysql::kind(),     //
      &sqlite::kind(),    //
      &webhook::kind(),   //
      &slack::kind(),     //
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
  return base::join(titles, " or ");
}

}  // namespace sinks
