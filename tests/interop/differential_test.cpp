#include <gmock/gmock.h>

#include <set>

#include "base/files/whole_file.h"
#include "base/text/text.h"
#include "tests/interop/any_broker.h"
#include "tests/interop/peers.h"

namespace interop {
namespace {

using support::must;

std::set<std::string> lines_of(const std::string& text, bool headings) {
  std::set<std::string> lines;
  for (const std::string_view line : base::split(text, '\n')) {
    if (!line.empty() && line.starts_with('#') == headings) lines.emplace(line);
  }
  return lines;
}

std::string listed_differences() {
  return must(base::read_file(source_folder() / "tests/interop/requests/differences"));
}

TEST(Differential, RepliesDifferFromKafkasOnlyAsListed) {
  const AnyBroker kafka(AnyBroker::Kind::kKafka);
  const AnyBroker waltide(AnyBroker::Kind::kWaltide);
  Words command = {peer_folder("go") / "probe", "compare", kafka.brokers(), waltide.brokers()};
  for (const auto& file : std::filesystem::directory_iterator(source_folder() / "tests/interop/requests")) {
    if (file.path().extension() == ".txt") command.push_back(file.path());
  }
  const base::Finished compared = must(base::run_command({command}, {}, base::Seconds(800)));
  ASSERT_EQ(compared.status, 0) << compared.errors;
  std::fputs(compared.errors.c_str(), stdout);

  std::set<std::string> listed = lines_of(listed_differences(), false);
  for (const std::string& found : lines_of(compared.output, false)) {
    if (listed.erase(found) == 0) ADD_FAILURE() << "Not listed: " << found;
  }
  EXPECT_THAT(listed, testing::IsEmpty()) << "These are the same now.";
}

TEST(QuickDifferential, EachListedDifferenceHasItsReasonInTheManual) {
  const std::string manual = must(base::read_file(source_folder() / "docs/reference/kafka-compatibility.md"));
  const std::set<std::string> headings = lines_of(listed_differences(), true);
  ASSERT_FALSE(headings.empty());
  for (const std::string& heading : headings) {
    EXPECT_TRUE(manual.contains(fmt::format("\n|{} |", heading.substr(1)))) << heading;
  }
}

}  // namespace
}  // namespace interop
