#pragma once

#include "connectors/log/log_writer.h"
#include "connectors/postgres/catalog/name_history.h"
#include "connectors/postgres/slot/options.h"

/// Where a source's NameHistory is kept: in a record of the control topic. The part that its rules need is also in the
/// comment of a publication of ours, for commands that see no log and for a log that starts over.
namespace connectors::postgres {

/// The control record's body. Null if there is none.
base::Json stored_names(const stream::ControlLog& control, std::string_view source);

/// Does nothing if the control record is up to date.
base::Result<> store_names(const stream::Client& client, stream::ControlLog& control, std::string_view source,
                           const NameHistory& names);

/// What a source starts with, once it has claimed its log. `in_comment` is what its publication has.
NameHistory recover_names(LogWriter& writer, std::string_view source, const base::Json& in_comment);

}  // namespace connectors::postgres
