#include "tests/bench/support/pipeline.h"

#include <thread>

namespace bench {

Pipeline::Pipeline() { source("create table finish_line (id serial primary key)"); }

void Pipeline::await_streaming() {
  if (!node.launched()) {
    node.launch({"run", node.write_pipeline(fmt::format(
                            "sources: {{shop: {{postgres: '{}'}}}}\nsinks: {{replica: {{from: shop, postgres: '{}'}}}}",
                            source.url(), target_url))});
  }
  // The log says so too, and the status of many tables is dear to ask for again and again.
  await("the copy", [&] {
    std::this_thread::sleep_for(base::Millis(20));
    return node.log().contains("source shop: streaming");
  });
}

void Pipeline::catch_up() {
  await_streaming();
  const std::string line = source.value("insert into finish_line default values returning id");
  await("the replica", [&] { return target.value_or_error("select max(id) from finish_line") == line; });
}

std::vector<double> Pipeline::time_run() {
  const base::Instant started = base::now();
  catch_up();
  const std::vector<double> figures = {seconds_since(started), cpu(), memory_mb(std::array{node.pid()})};
  node.end();
  check();
  return figures;
}

void Pipeline::check() {
  if (const std::string difference = support::difference(source, target); !difference.empty())
    throw std::runtime_error(difference);
}

}  // namespace bench
