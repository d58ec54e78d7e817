#include "sinks/webhook/url_template.h"

#include <algorithm>
#include <tuple>

#include "base/net/url.h"
#include "base/text/text.h"

namespace sinks::webhook {
namespace {

/// Counts the segments that a server would resolve away.
ptrdiff_t count_collapsible_segments(std::string_view url) {
  return std::ranges::count_if(base::split(url.substr(0, url.find_first_of("?#")), '/'), [](std::string_view segment) {
    return segment.empty() || segment == "." || segment == "..";
  });
}

/// The parts of the URL that say where a request goes and as whom, with `filler` for each placeholder.
auto authority_with(const rules::Template& url, std::string_view filler) {
  const base::Url parsed = base::Url::parse(url.sample(filler)).value_or(base::Url());
  return std::tuple(parsed.scheme, parsed.user, parsed.password, parsed.host, parsed.port);
}

}  // namespace

std::string sample_url(const rules::Template& url) { return url.sample("x"); }

base::Result<> check_url_template(const rules::Template& url) {
  WT_TRY(base::check_http_url(sample_url(url)));
  if (authority_with(url, "x") == authority_with(url, "y")) return {};
  return base::bad_usage("a row must not choose the URL's host or port")
      .fix("put placeholders in the path or the query, as in https://host/orders/{{{{ id }}}}");
}

base::Result<std::string> render_url(const rules::BoundTemplate& url, std::string_view sample,
                                     const rules::Change& change) {
  if (const auto evaluation_error = url.evaluation_error(change))
    return base::within(*evaluation_error, "cannot make the URL");
  std::string text = url.render_text(change, base::append_percent_encoded);
  if (count_collapsible_segments(text) == count_collapsible_segments(sample)) return text;
  return base::fail("cannot make the URL: a value is empty, . or .., which would change its path")
      .fix("put that placeholder in the query, or leave such rows out with where");
}

}  // namespace sinks::webhook
