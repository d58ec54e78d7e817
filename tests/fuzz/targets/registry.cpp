// Lines, each a request to the schema registry (METHOD PATH JSON) or a record of its topic. The JSON is both the query
// and the body. An answer is JSON, a change survives its encoding, and no id ever names another schema.

#include "base/assert.h"
#include "base/text/text.h"
#include "schemas/registry/reads.h"
#include "schemas/registry/writes.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

using namespace schemas::registry;

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(word.size() + 1, line.size()));
  return word;
}

Refusable<base::Json> serve(State& state, std::string_view line) {
  const std::string_view method = take_word(line);
  const std::string_view path = take_word(line);
  Refusable<Call> call = Call::parse(method, path, base::Json::parse(line).value_or(base::Json()));
  if (!call) return std::unexpected(call.error());
  if (const auto read = call->read_body(line); !read) return std::unexpected(read.error());
  if (!call->is_write()) return answer(state, *call, [](const std::string&) { return true; });
  for (int round = 0;; ++round) {
    WT_ASSERT(round < 2);
    const Refusable<Decision> decision = decide(state, *call);
    if (!decision) return std::unexpected(decision.error());
    if (const std::optional<Change>& change = decision->change) {
      WT_ASSERT(Change::decode(change->encode()).value_or(std::nullopt) == change);
      WT_ASSERT(state.apply(*change) && !state.apply(*change));
    }
    if (const std::optional<base::Json>& answer = decision->answer) return *answer;
  }
}

void run(std::string_view input) {
  State state;
  std::map<int32_t, std::string> texts;
  bool has_raw_records = false;
  for (const std::string_view line : base::split(input, '\n')) {
    if (const auto change = Change::decode(line).value_or(std::nullopt)) {
      has_raw_records = true;
      state.apply(*change);
    } else {
      const Refusable<base::Json> answer = serve(state, line);
      const base::Json json = answer ? *answer : base::Json(answer.error().message);
      WT_ASSERT(has_raw_records || base::Json::parse(json.dump()));
    }
    if (const StoredSchema* newest = state.schema(state.highest_id())) texts.emplace(state.highest_id(), newest->text);
    for (const auto& [id, text] : texts) WT_ASSERT(state.schema(id)->text == text);
  }
}

std::vector<std::string> seeds() {
  return {R"(POST /subjects/a%2Fb/versions {"schema":"\"int\"","references":[]}
POST /subjects/a%2Fb/versions {"schema":"[\"long\"]","version":2}
POST /compatibility/subjects/a%2Fb/versions/latest {"schema":"\"string\"","verbose":"true"}
PUT /config/a%2Fb {"compatibility":"FULL_TRANSITIVE"}
POST /subjects/a%2Fb {"schema":"\"int\""}
DELETE /subjects/a%2Fb/versions/1
GET /schemas {"deleted":"true","offset":"1","limit":"1","subjectPrefix":"a"}
DELETE /subjects/a%2Fb
DELETE /subjects/a%2Fb {"permanent":"true"}
GET /schemas/ids/1/versions)",
          R"({"format":1,"change":"register","subject":"s","revision":0,"versions":[1],"guid":"g","schema":"\"int\""}
{"format":1,"change":"soft_delete","subject":"s","revision":1,"versions":[1],"level":"NONE"}
PUT /mode {"mode":"IMPORT","force":"true"}
POST /subjects/t/versions {"schema":"\"long\"","id":7,"version":3}
GET /subjects/t/versions/3/schema
GET /schemas/guids/g)"};
}

}  // namespace

const Target kRegistry{"registry", run, seeds};

}  // namespace fuzz
