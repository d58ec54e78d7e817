#include "sinks/webhook/url_template.h"

#include <algorithm>

#include "base/net/http_client.h"
#include "base/text/text.h"

namespace sinks::webhook {
namespace {

ptrdiff_t count_hollow_segments(std::string_view url) {
  return std::ranges::count_if(base::split(url.substr(0, url.find_first_of("?#")), '/'), [](std::string_view segment) {
    return segment.empty() || segment == "." || segment == "..";
  });
}

}  // namespace

std::string sample_url(const rules::Template& url) { return url.sample("x"); }

base::Result<> check_url_template(const rules::Template& url) {
  WT_TRY(base::check_http_url(sample_url(url)));
  const std::string fixed = url.text().substr(0, url.text().find("{{"));
  const size_t scheme_end = fixed.find("://");
  const size_t host = scheme_end == std::string::npos ? scheme_end : fixed.find_first_not_of('/', scheme_end + 1);
  if (fixed.find_first_of("/?", host) != std::string::npos) return {};
  return base::bad_usage("a row must not choose the URL's host or port")
      .fix("put placeholders in the path or the query, as in https://host/orders/{{{{ id }}}}");
}

base::Result<std::string> render_url(const rules::BoundTemplate& url, std::string_view sample,
                                     const rules::Change& change) {
  if (const auto obstacle = url.obstacle(change)) return base::within(*obstacle, "cannot make the URL");
  std::string text = url.render_text(change, base::append_percent_encoded);
  if (count_hollow_segments(text) == count_hollow_segments(sample)) return text;
  return base::fail("cannot make the URL: a value is empty, . or .., which would change its path")
      .fix("put that placeholder in the query, or leave such rows out with where");
}

}  // namespace sinks::webhook
