#include <gmock/gmock.h>

#include "app/pipeline/revision.h"
#include "app/preview/concealment.h"
#include "app/preview/draft.h"
#include "sinks/hook/kind/kind.h"
#include "sinks/webhook/webhook.h"
#include "tests/support/expect.h"

namespace app {
namespace {

using base::Json;
using support::must;
using testing::HasSubstr;
using testing::Not;

class PreviewDraft : public testing::Test {
 protected:
  static Json written(const std::string& keys) { return must(written_form("{from: 'topic:t', " + keys + "}", "file")); }

  Draft draft(const std::string& keys) {
    return {written(keys), [this](const std::string& name) {
              return variables.contains(name) ? std::optional(variables[name]) : std::nullopt;
            }};
  }

  /// The URL, the headers and the body, as a preview would show their templates.
  std::string shown(const std::string& keys) {
    Draft made = draft(keys);
    const base::Result<Sink> sink = made.read("hook", {.name = "store"});
    if (!sink) return made.locate(sink.error()).error.text();
    sinks::HookOptions options = sinks::hook::HookConfig::of(*sink)->options();
    const auto& target = *options.target.get_if<sinks::webhook::WebhookTarget>();
    std::string text = target.url;
    for (const auto& [name, value] : target.headers) text += fmt::format(" {}={}", name, value);
    return made.restore(target.body ? text + " " + target.body->text() : text);
  }

  /// As in "where 7 expected a column".
  std::string problem(const std::string& keys) {
    Draft made = draft(keys);
    const base::Result<Sink> sink = made.read("hook", {.name = "store"});
    if (sink) return "none";
    const DraftProblem found = made.locate(sink.error());
    return fmt::format("{} {} {}", found.setting, found.character.value_or(0), found.error.message);
  }

  std::map<std::string, std::string> variables;
};

TEST_F(PreviewDraft, VariablesInTemplatesShowAsTheyAreWrittenAndNeedNotBeSet) {
  variables = {{"TOKEN", "hunter2"}, {"WHOLE", "https://h/hunter2/{{ id }}?key=hunter2"}};
  const std::pair<const char*, const char*> cases[] = {
      {"webhook: '${URL}'", "${URL}"},
      {"webhook: '${BASE}{{ id }}'", "${BASE}{{ id }}"},
      {"webhook: '${URL:-https://h/hunter2}/a'", "${URL}/a"},
      {"webhook: 'http://${HOST}:${PORT}/a/${TOKEN}?b={{ id }}'", "http://${HOST}:${PORT}/a/${TOKEN}?b={{ id }}"},
      {"webhook: '${WHOLE}'", "${WHOLE}/{{ id }}?${WHOLE}"},
      {R"(webhook: {url: 'http://h/', secret: '${KEY}', headers: {A: 'Bearer ${TOKEN}'}, body: '[${N}, "${TOKEN}", "$${a}"]'})",
       R"(http://h/ A=Bearer ${TOKEN} [${N}, "${TOKEN}", "${a}"])"},
  };
  for (const auto& [keys, expected] : cases) EXPECT_EQ(shown(keys), expected);
}

TEST_F(PreviewDraft, SecretsThatAreSpelledOutAreHidden) {
  EXPECT_EQ(shown("webhook: 'https://ann:hunter2@h/orders/{{ id }}'"), "https://${HIDDEN}@h/${HIDDEN}/{{ id }}");
  EXPECT_EQ(shown("webhook: 'https://hunter2@h/orders'"), "https://${HIDDEN}@h/orders");
  EXPECT_EQ(shown("webhook: 'https://h/orders/{{ id }}?token=hunter2'"), "https://h/${HIDDEN}/{{ id }}?${HIDDEN}");
  EXPECT_EQ(shown("webhook: {url: 'http://h/', headers: {Authorization: hunter2, X-Team: sales}}"),
            "http://h/ Authorization=${HIDDEN} X-Team=sales");
}

TEST_F(PreviewDraft, AReaderGetsNothingThatIsSpelledOutWhereASecretCanBe) {
  const Json hidden = conceal_all(written(R"(where: id > 1, tls: {key: hunter2}, webhook: {
      url: 'http://hunter2/hunter2/{{ id }}', secret: [hunter2, '${KEY:-hunter2}'], body: '"${A:-hunter2}"',
      headers: {X-Team: 'hunter2 {{ id }}', Content-Type: text/json}})"));
  EXPECT_THAT(hidden.dump(), Not(HasSubstr("hunter2")));
  EXPECT_EQ(hidden["where"].text(), "id > 1");
  EXPECT_EQ(hidden["webhook"]["url"].text(), "${HIDDEN}/{{ id }}");
  EXPECT_EQ(hidden["webhook"]["headers"].dump(), R"({"X-Team":"${HIDDEN} {{ id }}","Content-Type":"text/json"})");
  EXPECT_EQ(conceal_all(written("slack: 'https://hooks.example/hunter2'"))["slack"].text(), "${HIDDEN}");
}

TEST_F(PreviewDraft, NoFileIsOpened) {
  EXPECT_EQ(problem("tls: {ca: missing.pem}, webhook: {url: 'http://h/', tls: {ca: missing.pem}}"), "none");
  Json merged = written("webhook: 'http://h/'");
  merged.set("<<", written("tls: {ca: missing.pem}"));
  EXPECT_THAT(support::error_of(Draft(merged, {}).read("hook", {})), HasSubstr("<< takes keys and values"));
}

TEST_F(PreviewDraft, AMistakeHasItsSettingAndItsPlaceInTheTextAsWritten) {
  EXPECT_EQ(problem("where: 'a = = 1', webhook: '${U}'"),
            "where 5 expected a column or a value, at character 5 (`= 1`)");
  EXPECT_THAT(problem("webhook: '${U}/é/{{ * }}'"),
              testing::StartsWith("url 11 expected a column or a value, at character 11 "));
  EXPECT_THAT(problem("webhook: {url: '${U}', body: '[${A}, {{ * }}]'}"), testing::StartsWith("body 11 "));
  EXPECT_THAT(problem("webhook: {url: '${U}', headers: {X-A: '{{ * }}'}}"), testing::StartsWith("header X-A 4 "));
  EXPECT_THAT(problem("webhook: {url: '${U}', method: GET}"), testing::StartsWith("method 0 'GET' is not"));
  EXPECT_EQ(problem("wher: a, webhook: '${U}'"), "wher 0 unknown key 'wher'");
  EXPECT_EQ(problem("where: 'a < ${LIMIT}', webhook: '${U}'"), "where 0 variable LIMIT is not set");
  EXPECT_THAT(problem("postgres: '${U}'"), HasSubstr("is no hook"));
}

}  // namespace
}  // namespace app
