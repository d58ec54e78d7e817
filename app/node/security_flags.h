#pragma once

#include "app/node/host_options.h"
#include "base/net/address.h"
#include "broker/server/security.h"

/// What a node's flags for TLS and authentication come to.
namespace app {

base::Result<broker::Security> security_of(const HostOptions& options);

/// Refuses to listen where strangers could get in or overhear a password, unless the flags say --insecure.
base::Result<> check_exposure(const HostOptions& options, std::string_view flag, const base::Address& address);

}  // namespace app
