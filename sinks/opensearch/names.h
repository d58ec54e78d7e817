#pragma once

#include <string>
#include <string_view>

#include "sinks/keyed/copy.h"

/// The sink for OpenSearch and Elasticsearch. It uses only what both servers have.
namespace sinks::opensearch {

/// The name of the alias that users search. It is `table` itself if the server allows that. Otherwise it has what can
/// be kept of it, and a digest that tells it from others.
std::string alias_name(std::string_view table);

std::string index_name(std::string_view place, std::string_view copy_id);
inline std::string index_name(const keyed::Copy& copy) { return index_name(copy.layout.place, copy.id); }

/// /NAME, for a URL.
std::string path_of(std::string_view name);

/// The names of what an owner keeps for itself. They all start with "waltide-".
class OwnerNames {
 public:
  explicit OwnerNames(std::string_view owner);

  [[nodiscard]] std::string state_index() const { return prefix_ + "-state"; }
  /// An alias of all its indexes, which finds them without a right to list anyone else's.
  [[nodiscard]] std::string all_indexes() const { return prefix_ + "-all"; }

  /// The alias through which one claim writes to one index. It has a capital letter, which no index can have. Without
  /// that, a versioned delete would create an index of this name once the alias is gone, despite `require_alias`.
  [[nodiscard]] std::string write_alias(std::string_view claim, std::string_view copy_id) const;
  [[nodiscard]] bool is_write_alias(std::string_view alias) const { return alias.starts_with(prefix_ + "-W"); }

 private:
  std::string prefix_;
};

}  // namespace sinks::opensearch
