#pragma once

#include <string>

#include "base/text/json.h"

namespace sinks::opensearch {

/// Why the server has refused a request, or one item of it.
struct ServerError {
  /// Whose fault it is, and so what to do.
  enum class Cause {
    kBusy,      ///< The same may work in a moment.
    kMissing,   ///< The index or the alias is not there.
    kBlocked,   ///< The index or the cluster is closed or read-only.
    kLogin,     ///< The server does not know the login.
    kRights,    ///< The login may not do that.
    kConflict,  ///< The document has a later version.
    kContent,   ///< What was sent is wrong.
    kOther,
  };

  int status = 0;
  std::string type;    ///< Such as "mapper_parsing_exception". Empty if the reply was not the server's own.
  std::string reason;  ///< With those of its causes.

  /// `error` is the member of that name in a reply or an item.
  static ServerError of(int status, const base::Json& error);
  /// The same for a document of an `_mget` reply, which has no status.
  static ServerError of_document(const base::Json& error);

  [[nodiscard]] Cause cause() const;
  /// `title` is the server's, and `action` what it was asked to do, as in "create index a".
  [[nodiscard]] base::Failure failure(std::string_view title, std::string_view action) const;
};

}  // namespace sinks::opensearch
