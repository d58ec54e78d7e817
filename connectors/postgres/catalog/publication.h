#pragma once

#include "connectors/postgres/catalog/catalog.h"

namespace connectors::postgres {

struct PublicationState {
  bool exists = false;
  /// Nothing for one that an administrator made. Waltide reads through that, and never changes or drops it.
  std::optional<Owner> owner;
  std::string slot;    ///< The slot through which its owner reads it.
  std::string source;  ///< The name of the source that reads it.
  /// The patterns that it was last started with.
  std::vector<std::string> tables = {"*"};
  /// Why it would leave changes out of the stream, if it would.
  std::optional<base::Error> flaw;
  bool may_alter = false;  ///< Our role owns it.
  base::Json names;        ///< The part of its source's NameHistory that rules need.

  /// Whether Waltide keeps its list of tables, or will once it has made it.
  [[nodiscard]] bool is_managed() const { return !exists || (owner && may_alter); }
};

base::Result<PublicationState> read_publication(base::pg::Connection& connection, const std::string& name);

/// Fails if the publication is flawed, or is another cluster's and `take_over` is off.
base::Result<> check_publication(const PublicationState& state, const Options& options);

/// Fails if another pipeline has the slot, unless `take_over` is on. `has_run` says that it may have been ours before.
base::Result<> check_slot_owner(base::pg::Connection& connection, const Options& options, bool has_run);

/// Creates the publication, with no tables, if it is missing, and records us as the owner of one that Waltide made.
base::Result<> own_publication(base::pg::Connection& connection, const PublicationState& state, const Options& options);

/// Puts `names` into the comment of a publication that Waltide manages, unless it has them.
base::Result<> record_names(base::pg::Connection& connection, const PublicationState& state, const Options& options,
                            const base::Json& names);

/// Why a table that is not in the publication cannot be added, if it cannot.
std::optional<TableProblem> publishing_problem(const TableFacts& table, const Options& options, bool managed);

/// Makes our own publication hold those of `tables` that we may publish, and no others. A table that is locked is left
/// for the next call. Says whether anything had to change.
base::Result<bool> sync_publication(base::pg::Connection& connection, const Options& options,
                                    std::span<const TableFacts* const> tables);

/// Describes an owner for a person.
std::string owner_text(const Owner& owner);

/// What a new publication's options end with, so that it has generated columns if the server can publish them.
std::string_view generated_columns_option(const base::pg::Connection& connection);

}  // namespace connectors::postgres
