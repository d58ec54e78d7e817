#pragma once

#include "rules/template.h"

/// URLs with placeholders. A value is percent-encoded, so it stays within its path segment or query parameter.
namespace sinks::webhook {

/// Checks that it gives a URL, and that no value can touch the host. The error does not repeat the URL.
base::Result<> check_url_template(const rules::Template& url);

/// The URL with a harmless value for each placeholder.
std::string sample_url(const rules::Template& url);

/// Fails if a value is not known, or would make a segment that servers resolve away: an empty one, . or ..
base::Result<std::string> render_url(const rules::BoundTemplate& url, std::string_view sample,
                                     const rules::Change& change);

}  // namespace sinks::webhook
