#pragma once

#include "app/node/host_options.h"
#include "base/net/address.h"
#include "broker/server/security.h"

/// The security settings that a node's TLS and authentication flags describe.
namespace app {

base::Result<broker::Security> security_of(const HostOptions& options);

/// Refuses a listen address that would allow unauthenticated access or expose passwords, unless --insecure is given.
base::Result<> check_exposure(const HostOptions& options, std::string_view flag, const base::Address& address);

}  // namespace app
