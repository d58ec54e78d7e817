#include <gmock/gmock.h>

#include <random>

#include "schemas/avro/schema.h"
#include "schemas/registry/reads.h"
#include "schemas/registry/writes.h"
#include "tests/support/expect.h"

namespace schemas::registry {
namespace {

using base::Json;

/// A body with a record of those fields, which are ints. One in upper case has a default.
std::string with_fields(std::string_view letters, std::initializer_list<Json::Member> more = {}) {
  Json fields = Json::array();
  for (const char letter : letters) {
    Json field = Json::object({{"name", std::string(1, static_cast<char>(letter | 0x20))}, {"type", "int"}});
    if (letter < 'a') field.add("default", 0);
    fields.push(field);
  }
  Json body = Json::object(more);
  body.add("schema", Json::object({{"type", "record"}, {"name", "R"}, {"fields", fields}}).dump());
  return body.dump();
}

Refusable<Call> call_of(std::string_view method, std::string_view path, std::string_view body = "",
                        const Json& query = {}) {
  Refusable<Call> call = Call::parse(method, path, query);
  const Refusable<> read = call ? call->read_body(body) : Refusable<>();
  return read ? call : std::unexpected(read.error());
}

class Registry : public testing::Test {
 protected:
  /// The answer's JSON, or its error code.
  std::string ask(std::string_view method, std::string_view path, std::string_view body = "", const Json& query = {}) {
    const auto refused = [&](const Refusal& refusal) {
      message = refusal.message;
      return fmt::format("error {}", std::to_underlying(refusal.code));
    };
    const Refusable<Call> call = call_of(method, path, body, query);
    if (!call) return refused(call.error());
    if (!call->is_write()) {
      const auto json = answer(state, *call, [](const std::string& subject) { return subject != "secret"; });
      return json ? json->dump() : refused(json.error());
    }
    for (;;) {
      const Refusable<Decision> decision = decide(state, *call);
      if (!decision) return refused(decision.error());
      if (const auto& change = decision->change) {
        if (!state.apply(support::must(Change::decode(change->encode())).value())) return "void";
      }
      if (decision->answer) return decision->answer.value_or(Json()).dump();
    }
  }

  std::string add(std::string_view subject, std::string_view letters) {
    return ask("POST", fmt::format("/subjects/{}/versions", subject), with_fields(letters));
  }

  Change proposal(std::string_view method, std::string_view path, std::string_view body) const {
    return decide(state, call_of(method, path, body).value()).value().change.value();
  }

  State state;
  std::string message;
  const Json permanent = Json::object({{"permanent", "true"}});
  const Json deleted = Json::object({{"deleted", "True"}});
};

TEST_F(Registry, ASchemaHasOneIdUnderAnySubjectAndSpelling) {
  EXPECT_EQ(add("a", "x"), R"({"id":1})");
  EXPECT_EQ(add("a", "xY"), R"({"id":2})");
  EXPECT_EQ(add("b%2Fc", "xY"), R"({"id":2})");
  const std::string respelled =
      Json::object(
          {{"schema", R"({ "name": "R", "fields": [{"type": {"type": "int"}, "name": "x"}], "type": "record" })"}})
          .dump();
  EXPECT_EQ(ask("POST", "/subjects/a/versions", respelled), R"({"id":1})");
  EXPECT_EQ(ask("GET", "/subjects/a/versions"), "[1,2]");
  EXPECT_EQ(ask("GET", "/subjects/"), R"(["a","b/c"])");
  EXPECT_EQ(ask("GET", "/schemas/ids/1"), with_fields("x"));
  EXPECT_EQ(ask("GET", "/schemas/guids/" + state.schema(1)->guid), with_fields("x"));
  EXPECT_EQ(ask("GET", "/schemas/ids/2/versions"), R"([{"subject":"a","version":2},{"subject":"b/c","version":1}])");
  EXPECT_EQ(ask("POST", "/subjects/:.:a", respelled), with_fields("x", {{"subject", "a"}, {"version", 1}, {"id", 1}}));
  EXPECT_EQ(ask("GET", "/subjects/a/versions/latest"),
            with_fields("xY", {{"subject", "a"}, {"version", 2}, {"id", 2}}));
  EXPECT_EQ(ask("GET", "/subjects/a/versions/-1/schema"), state.schema(2)->text);
  EXPECT_EQ(ask("GET", "/subjects", "", Json::object({{"offset", "1"}, {"limit", "-1"}})), R"(["b/c"])");
  EXPECT_EQ(ask("GET", "/subjects", "", Json::object({{"limit", "1"}})), R"(["a"])");
  EXPECT_EQ(ask("GET", "/schemas", "", Json::object({{"subjectPrefix", "a"}, {"latestOnly", "true"}})),
            "[" + ask("GET", "/subjects/a/versions/2") + "]");
}

TEST_F(Registry, AnswersWithConfluentsErrorCodes) {
  add("a", "x");
  EXPECT_EQ(ask("GET", "/subjects/b/versions"), "error 40401");
  EXPECT_EQ(ask("POST", "/subjects/b", with_fields("x")), "error 40401");
  EXPECT_EQ(ask("GET", "/subjects/a/versions/2"), "error 40402");
  EXPECT_EQ(ask("GET", "/schemas/ids/2"), "error 40403");
  EXPECT_EQ(ask("POST", "/subjects/a", with_fields("y")), "error 40403");
  EXPECT_EQ(ask("GET", "/config/a"), "error 40408");
  EXPECT_EQ(ask("GET", "/mode/a"), "error 40409");
  EXPECT_EQ(ask("POST", "/subjects/a/versions", R"({"schema":"{"})"), "error 42201");
  EXPECT_EQ(ask("GET", "/subjects/a/versions/0"), "error 42202");
  EXPECT_EQ(ask("PUT", "/config", R"({"compatibility":"SOME"})"), "error 42203");
  EXPECT_EQ(ask("PUT", "/mode", "{}"), "error 42204");
  EXPECT_EQ(add("%FF", "x"), "error 42208");
  EXPECT_EQ(add(std::string(kMaxSubjectBytes + 1, 's'), "x"), "error 42208");
  EXPECT_EQ(ask("POST", "/subjects/a/versions", Json::object({{"schema", std::string(2 << 20, ' ')}}).dump()),
            "error 42209");
  EXPECT_EQ(ask("POST", "/subjects/a/versions", "[]"), "error 400");
  EXPECT_EQ(ask("GET", "/associations/resources/-/a"), "error 404");
  EXPECT_EQ(ask("PUT", "/subjects"), "error 405");
  EXPECT_EQ(add("a", "xy"), "error 409");
  EXPECT_THAT(message, testing::HasSubstr("cannot read the data of version 1: the reader's field y was not written"));
}

TEST_F(Registry, RefusesWhatItWouldOtherwiseDrop) {
  const auto add_with = [&](const char* key, std::string_view json) {
    return ask("POST", "/subjects/a/versions", with_fields("x", {{key, support::must(Json::parse(json))}}));
  };
  EXPECT_EQ(add_with("schemaType", R"("PROTOBUF")"), "error 42201");
  EXPECT_EQ(add_with("references", R"([{"name":"n","subject":"s","version":1}])"), "error 42201");
  EXPECT_EQ(add_with("ruleSet", R"({"domainRules":[{"type":"ENCRYPT"}]})"), "error 42201");
  EXPECT_EQ(add_with("id", "5"), "error 42205");
  EXPECT_EQ(add_with("version", "5"), "error 42201");
  EXPECT_EQ(ask("PUT", "/config", R"({"compatibility":"FULL","alias":"b"})"), "error 42205");
  EXPECT_EQ(state, State());
  for (const char* key : {"references", "metadata", "somethingNew"}) EXPECT_EQ(add_with(key, "[]"), R"({"id":1})");
  EXPECT_EQ(add_with("id", "-1"), R"({"id":1})");
}

TEST_F(Registry, EachLevelChecksItsDirectionsAndVersions) {
  // After the versions {a} and {B}: nothing; b without its default; a new required field; a again; a with a default.
  const std::vector<std::string> candidates = {"", "b", "c", "aC", "A"};
  const std::map<std::string, std::string> expected = {
      {"NONE", "yyyyy"},           {"BACKWARD", "yynny"},           {"BACKWARD_TRANSITIVE", "ynnny"},
      {"FORWARD", "yyyyy"},        {"FORWARD_TRANSITIVE", "nnnyy"}, {"FULL", "yynny"},
      {"FULL_TRANSITIVE", "nnnny"}};
  for (const auto& [level, verdicts] : expected) {
    for (size_t at = 0; at < candidates.size(); ++at) {
      state = {};
      add("s", "a");
      add("s", "B");
      ask("PUT", "/config/s", Json::object({{"compatibility", level}}).dump());
      const bool passes = verdicts[at] == 'y';
      EXPECT_EQ(ask("POST", "/compatibility/subjects/s/versions", with_fields(candidates[at])),
                Json::object({{"is_compatible", passes}}).dump())
          << level << at;
      EXPECT_EQ(add("s", candidates[at]), passes ? R"({"id":3})" : "error 409") << level << at;
    }
  }
}

TEST_F(Registry, TestsASchemaAgainstOneVersion) {
  EXPECT_EQ(ask("POST", "/compatibility/subjects/s/versions/latest", with_fields("a")), R"({"is_compatible":true})");
  add("s", "a");
  add("s", "aB");
  EXPECT_EQ(ask("POST", "/compatibility/subjects/s/versions/latest", with_fields("b")), R"({"is_compatible":true})");
  EXPECT_THAT(
      ask("POST", "/compatibility/subjects/s/versions/1", with_fields("b"), Json::object({{"verbose", "true"}})),
      testing::StartsWith(R"({"is_compatible":false,"messages":["the new schema cannot read)"));
  EXPECT_EQ(ask("POST", "/compatibility/subjects/s/versions/3", with_fields("b")), "error 40402");
}

TEST_F(Registry, ASubjectInheritsTheRegistrysLevel) {
  EXPECT_EQ(ask("GET", "/config"), R"({"compatibilityLevel":"BACKWARD"})");
  EXPECT_EQ(ask("PUT", "/config", R"({"compatibility":"forward"})"), R"({"compatibility":"FORWARD"})");
  add("s", "a");
  EXPECT_EQ(add("s", ""), "error 409");
  ask("PUT", "/config/s", R"({"compatibility":"NONE"})");
  EXPECT_EQ(add("s", "b"), R"({"id":2})");
  EXPECT_EQ(ask("DELETE", "/config/s"), R"({"compatibilityLevel":"NONE"})");
  EXPECT_EQ(ask("GET", "/config/s", "", Json::object({{"defaultToGlobal", "true"}})),
            R"({"compatibilityLevel":"FORWARD"})");
  ask("DELETE", "/config");
  EXPECT_EQ(ask("GET", "/config"), R"({"compatibilityLevel":"BACKWARD"})");
}

TEST_F(Registry, ADeleteIsSoftAtFirstAndFreesNoId) {
  add("s", "a");
  add("s", "aB");
  EXPECT_EQ(ask("DELETE", "/subjects/s/versions/2", "", permanent), "error 40407");
  EXPECT_EQ(ask("DELETE", "/subjects/s/versions/latest"), "2");
  EXPECT_EQ(ask("DELETE", "/subjects/s/versions/2"), "error 40406");
  EXPECT_EQ(ask("GET", "/subjects/s/versions"), "[1]");
  EXPECT_EQ(ask("GET", "/subjects/s/versions", "", deleted), "[1,2]");
  EXPECT_EQ(ask("GET", "/schemas/ids/2"), with_fields("aB"));
  EXPECT_EQ(add("s", "b"), "error 409") << "the deleted version is not the latest";
  EXPECT_EQ(add("s", "aB"), R"({"id":2})");
  EXPECT_EQ(ask("DELETE", "/subjects/s/versions/2", "", permanent), "2");

  ask("PUT", "/config/s", R"({"compatibility":"NONE"})");
  EXPECT_EQ(ask("DELETE", "/subjects/s", "", permanent), "error 40405");
  EXPECT_EQ(ask("DELETE", "/subjects/s"), "[1,3]");
  EXPECT_EQ(ask("DELETE", "/subjects/s"), "error 40404");
  EXPECT_EQ(ask("GET", "/config/s"), "error 40408");
  EXPECT_EQ(ask("GET", "/subjects"), "[]");
  EXPECT_EQ(ask("GET", "/subjects", "", deleted), R"(["s"])");
  EXPECT_EQ(ask("DELETE", "/subjects/s", "", permanent), "[1,3]");
  EXPECT_EQ(ask("DELETE", "/subjects/s"), "error 40401");
  EXPECT_EQ(ask("GET", "/schemas/ids/2"), "error 40403");
  EXPECT_EQ(add("s", "z"), R"({"id":3})");
  EXPECT_EQ(ask("GET", "/subjects/s/versions"), "[1]");
  EXPECT_EQ(add("t", "a"), R"({"id":1})");
}

TEST_F(Registry, ImportsKeepTheirIdsAndReadOnlyChangesNothing) {
  const auto import = [&](std::string_view letters, int id, int version) {
    return ask("POST", "/subjects/s/versions", with_fields(letters, {{"id", id}, {"version", version}}));
  };
  add("own", "o");
  EXPECT_EQ(ask("PUT", "/mode", R"({"mode":"IMPORT"})"), "error 42205");
  EXPECT_EQ(ask("PUT", "/mode/s", R"({"mode":"IMPORT"})"), R"({"mode":"IMPORT"})");
  EXPECT_EQ(add("s", "a"), "error 42205");
  EXPECT_EQ(import("a", 1, 1), "error 42207");
  EXPECT_EQ(import("a", 100, 4), R"({"id":100})");
  EXPECT_EQ(import("a", 100, 4), R"({"id":100})");
  EXPECT_EQ(import("b", 101, 4), "error 42205");
  EXPECT_EQ(import("o", 50, 2), R"({"id":50})");
  EXPECT_EQ(ask("DELETE", "/mode/s"), R"({"mode":"IMPORT"})");
  EXPECT_EQ(add("s", "o"), R"({"id":50})");
  EXPECT_EQ(add("s", "aB"), R"({"id":101})");
  EXPECT_EQ(ask("GET", "/subjects/s/versions"), "[2,4,5]");

  ask("PUT", "/mode", R"({"mode":"READONLY"})");
  const State before = state;
  EXPECT_EQ(add("s", "aB"), R"({"id":101})");
  EXPECT_EQ(add("s", "aBC"), "error 42205");
  EXPECT_EQ(ask("DELETE", "/subjects/s"), "error 42205");
  EXPECT_EQ(ask("PUT", "/config/s", R"({"compatibility":"NONE"})"), "error 42205");
  EXPECT_EQ(state, before);
}

TEST_F(Registry, ShowsOnlyWhatIsVisible) {
  add("secret", "a");
  add("secret", "aB");
  add("open", "a");
  EXPECT_EQ(ask("GET", "/subjects"), R"(["open"])");
  EXPECT_THAT(ask("GET", "/schemas"), testing::Not(testing::HasSubstr("secret")));
  EXPECT_EQ(ask("GET", "/schemas/ids/1/subjects"), R"(["open"])");
  EXPECT_EQ(ask("GET", "/schemas/ids/2"), "error 40301");
  EXPECT_EQ(ask("GET", "/schemas/guids/" + state.schema(2)->guid), "error 40301");
}

TEST_F(Registry, AProposalIsVoidOnceWhatItWasCheckedAgainstHasChanged) {
  const Change first = proposal("POST", "/subjects/s/versions", with_fields("a"));
  const Change rival = proposal("POST", "/subjects/s/versions", with_fields("b"));
  const Change elsewhere = proposal("POST", "/subjects/t/versions", with_fields("c"));
  const Change late = proposal("POST", "/subjects/u/versions", with_fields("d"));
  EXPECT_TRUE(state.apply(first));
  EXPECT_FALSE(state.apply(first));
  EXPECT_FALSE(state.apply(rival));
  EXPECT_TRUE(state.apply(elsewhere));
  ask("PUT", "/mode", R"({"mode":"READONLY"})");
  EXPECT_FALSE(state.apply(late));
  EXPECT_EQ(state.highest_id(), 2);
}

TEST_F(Registry, ProposalsFromStaleCopiesNeverBreakASubjectsLevel) {
  std::mt19937_64 random(support::test_seed());
  std::vector<State> history(1);
  int voided = 0;
  for (int step = 0; step < 1000; ++step) {
    const std::string subject = fmt::format("/subjects/s{}/versions", random() % 3);
    std::string letters;
    for (const char letter : {'a', 'b', 'c', 'd'}) {
      if (random() % 3 != 0) letters += static_cast<char>(random() % 4 == 0 ? letter : letter - 0x20);
    }
    const auto call =
        random() % 3 == 0 ? call_of("DELETE", subject + "/latest") : call_of("POST", subject, with_fields(letters));
    const auto decision = decide(history[random() % history.size()], call.value());
    const std::optional<Change> change = decision ? decision->change : std::nullopt;
    if (!change) continue;
    const Refusable<Decision> fresh = decide(state, *call);
    if (!state.apply(*change)) {
      ++voided;
      continue;
    }
    ASSERT_TRUE(fresh && fresh->change == change) << "only what the present state allows is applied";
    history.push_back(state);
    if (history.size() > 4) history.erase(history.begin());
  }
  EXPECT_GT(voided, 20);
  EXPECT_GT(state.highest_id(), 20);
}

TEST_F(Registry, ItsRecordsKeepTheirFormat) {
  EXPECT_EQ(proposal("POST", "/subjects/s/versions", R"({"schema":" {\"type\": \"int\"}"})").encode(),
            R"({"format":1,"change":"register","subject":"s","revision":0,"versions":[1],)"
            R"("guid":"3f2b87a9-fe7c-c9b1-3835-598c3981cd45","schema":"{\"type\":\"int\"}"})");
  EXPECT_EQ(support::must(Change::decode("hello")), std::nullopt);
  EXPECT_THAT(support::error_of(Change::decode(R"({"format":2})")), testing::HasSubstr("run the newer Waltide"));
}

}  // namespace
}  // namespace schemas::registry
