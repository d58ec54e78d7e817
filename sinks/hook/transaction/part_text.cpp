#include "sinks/hook/transaction/part_text.h"

#include "sinks/hook/lookup/request.h"
#include "sinks/hook/render/event_text.h"
#include "sinks/hook/state/dead_letters.h"
#include "stream/event_record.h"

namespace sinks::hook {
namespace {

using base::Json;

std::string_view flag_of(Decision decision) {
  return decision == Decision::kResolve ? "resolved" : decision == Decision::kSendOldUnknown ? "old_unknown" : "";
}

/// `entry` has an event as a dead letter does.
TransactionChange change_in(const Json& entry, std::string_view key, const Json& flag, schemas::Lsn lsn) {
  TransactionChange change{.event = event_in(entry, key), .position = {.lsn = lsn}};
  change.event.transaction.clear();
  for (const Decision decision : {Decision::kSend, Decision::kResolve, Decision::kSendOldUnknown}) {
    if (flag_of(decision) == flag.text()) change.decision = decision;
  }
  return change;
}

}  // namespace

std::string LabeledPart::request_id() const {
  return part.number == 1 && part.is_last ? transaction_id : fmt::format("{}-p{}", transaction_id, part.number);
}

LabeledPart label_part(TransactionPart part, std::string_view source, std::string_view database) {
  const schemas::Position& position = part.lead->position;
  const std::string& event = part.lead->event.value;
  const int64_t commit_ms = stream::commit_time(event).value_or(0);
  const Json about =
      Json::object({{"name", source},
                    {"db", database},
                    {"txId", position.from_copy() ? Json() : CommitPoint::of_change(event, position.lsn).xid},
                    {"lsn", position.lsn.value},
                    {"ts_ms", commit_ms}});
  return {stream::transaction_id(source, position, commit_ms), about.dump(), std::move(part)};
}

std::string flagged_event(const TransactionChange& change) {
  const std::string_view flag = flag_of(change.decision);
  return flag.empty() ? change.event.value : with_flag(change.event.value, flag);
}

std::string part_body(const LabeledPart& labeled, std::span<const std::string> events) {
  std::string body =
      fmt::format(R"({{"id":{},"source":{},"part":{},"last":{},"events":[)", Json(labeled.transaction_id).dump(),
                  labeled.source, labeled.part.number, labeled.part.is_last);
  for (const std::string& event : events) body.append(&event == events.data() ? "" : ",").append(event);
  body += "]}";
  return body;
}

std::string encode_part(const LabeledPart& labeled) {
  Json changes = Json::array();
  for (const TransactionChange& change : labeled.part.changes) {
    Json entry =
        Json::object({{"topic", change.event.partition.topic}, {"schema_version", change.event.schema_version}});
    entry.add("event", Json::unparsed(change.event.value));
    if (!change.event.supplement.empty()) entry.add("supplement", change.event.supplement);
    if (!flag_of(change.decision).empty()) entry.add("flag", flag_of(change.decision));
    changes.push(std::move(entry));
  }
  Json json = Json::object({{"id", labeled.transaction_id},
                            {"source", Json::unparsed(labeled.source)},
                            {"part", labeled.part.number},
                            {"last", labeled.part.is_last},
                            {"flag", flag_of(labeled.part.lead->decision)}});
  if (labeled.part.lead->problem) json.add("unsure", true);
  json.add("changes", std::move(changes));
  return json.dump();
}

LabeledPart part_in(const Json& letter, std::string_view key) {
  const Json& json = letter["transaction"];
  const schemas::Lsn lsn(json["source"]["lsn"].unsigned_integer());
  TransactionChange lead = change_in(letter, key, json["flag"], lsn);
  if (json["unsure"].boolean()) {
    lead.problem = base::fail("the change that failed does not match now, and no other can be tested")
                       .fix("drop the letter, and replay its time")
                       .error();
  }
  TransactionPart part{std::make_shared<const TransactionChange>(std::move(lead)), json["part"].integer(),
                       json["last"].boolean()};
  for (const Json& entry : json["changes"].items()) part.changes.push_back(change_in(entry, {}, entry["flag"], lsn));
  return {json["id"].text(), json["source"].dump(), std::move(part)};
}

}  // namespace sinks::hook
