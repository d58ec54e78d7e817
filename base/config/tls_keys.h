#pragma once

#include "base/config/setting.h"
#include "base/net/http_client.h"
#include "base/text/json.h"

/// The `tls:` block of whatever reaches a server through libcurl.
namespace base {

/// Checks that each file can be read, and is in PEM form.
Result<TlsFiles> read_tls(const Setting& tls);

/// Its JSON Schema.
Json tls_schema();

}  // namespace base
