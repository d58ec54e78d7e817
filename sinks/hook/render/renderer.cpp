#include "sinks/hook/render/renderer.h"

#include <algorithm>

#include "base/net/url.h"
#include "base/text/encoding.h"
#include "base/text/text.h"
#include "rules/json_text.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "sinks/hook/render/event_text.h"
#include "sinks/hook/render/validation.h"
#include "sinks/hook/state/dead_letters.h"
#include "stream/client/client.h"
#include "stream/event_record.h"

namespace sinks::hook {
namespace {

using base::Result;
using schemas::Op;
using schemas::Stamp;
using stream::Message;

constexpr size_t kMaxPlainShapes = 1000;

Delivery delivery_of(const Message& record) {
  Delivery delivery{{std::string(record.topic()), record.partition()}, record.offset(), std::string(record.key())};
  delivery.event = {delivery.partition, delivery.offset, delivery.key};
  delivery.read_at = base::now();
  return delivery;
}

std::string row_id_of(std::string_view source, const schemas::TableSchema& table, schemas::Row row) {
  constexpr size_t kHashBytes = 16;
  std::string text = fmt::format("{} {}", source, table.oid);
  for (size_t column = 0; column < row.size(); ++column) {
    if (table.keyless() || std::ranges::count(table.key, column) > 0)
      text += fmt::format(" {}:{}", row[column].is_null() ? -1 : std::ssize(row[column].text), row[column].text);
  }
  std::string id;
  base::append_hex(id, base::sha256(text).substr(0, kHashBytes));
  return id;
}

bool changes_any(std::span<const size_t> columns, const rules::Change& change) {
  return change.before && change.after && std::ranges::any_of(columns, [&](size_t column) {
           return (*change.before)[column].known() && change.cell(column).text != (*change.before)[column].text;
         });
}

/// Of the two halves of a key change, the first that is sent leads.
std::optional<Barrier> barrier_of(const Message& record, const Stamp& stamp, const schemas::TableSchema& table,
                                  const schemas::FormatKind& format, Op leading_half) {
  const int32_t partitions = table.partitions;
  Barrier barrier{.position = stamp.position};
  const auto add_partner = [&](int32_t partition, uint32_t sub) {
    barrier.partners.emplace_back(partition, stamp.position).second.sub = sub;
  };
  if (stamp.op == Op::kTruncate) {
    barrier.whole_partition = true;
    barrier.leads = !stamp.repeats_truncate();
    if (!barrier.leads) add_partner(0, 0);
    for (int32_t partition = 1; barrier.leads && partition < partitions; ++partition) add_partner(partition, partition);
    return barrier;
  }
  barrier.leads = stamp.op == leading_half;
  const bool is_insert = stamp.op == Op::kInsert;
  const auto other_key = record.header(is_insert ? schemas::kOldKeyHeader : schemas::kNewKeyHeader);
  if (!other_key) return std::nullopt;
  const uint32_t span = format.key_change_span();
  add_partner(schemas::partition_for(*other_key, partitions),
              is_insert ? stamp.position.sub - span : stamp.position.sub + span);
  return barrier;
}

/// A plain topic's record may be no object, or have a member `lookups` of its own.
std::string with_plain_lookups(const std::string& record, const rules::LookupResults& results) {
  const bool has_room = base::trim(record).starts_with('{') && !rules::json_member(record, "lookups");
  return with_lookups(has_room ? record : fmt::format(R"({{"value":{}}})", record), results);
}

}  // namespace

Renderer::Renderer(const HookOptions& options, const Target& target, Catalog& catalog, bool runs_lookups)
    : options_(options),
      target_(target),
      catalog_(catalog),
      retry_topic_(retry_topic(catalog.spec())),
      fields_(fields_of(options).value_or(Fields())),
      short_ids_(Bookmarks(catalog.control(), catalog.spec()).short_ids()),
      deletes_old_keys_(target.method_varies() && takes(options.filter, Op::kUpdate) &&
                        takes(options.filter, Op::kDelete)),
      runs_lookups_(runs_lookups && !options.lookups.empty()),
      where_uses_lookups_(options.filter.where && options.filter.where->uses_lookups()),
      plain_avro_(catalog.client(), options.registry) {}

bool Renderer::is_event(const Stamp& stamp) const {
  if (stamp.tombstone || stamp.repeats_truncate()) return false;
  return deletes_old_keys_ || !stamp.key_change || stamp.op != Op::kDelete;
}

Result<RecordHeaders> Renderer::label(const Message& record) const {
  RecordHeaders label{{.offset = record.offset(), .ms = record.timestamp_ms()}};
  const auto selected = catalog_.topics().find(record.topic());
  if (selected == catalog_.topics().end()) {
    return base::transient("was assigned topic {}, which it does not read", record.topic());
  }
  if (selected->second.source.empty()) return label;
  WT_ASSIGN(label.stamp, stream::stamp_of(record));
  if (!label.stamp->position.from_copy()) label.location.change = label.stamp->position;
  return label;
}

Result<std::optional<Delivery>> Renderer::render(const Message& record, const RecordHeaders& label) {
  std::optional<Delivery> delivery;
  if (label.stamp) {
    WT_ASSIGN(delivery, render_change(record, *label.stamp));
  } else if (record.topic() == retry_topic_) {
    WT_ASSIGN(delivery, render_retry(record));
  } else {
    delivery = delivery_of(record);
    delivery->id = plain_id(record);
    // An outbox's event need not have a payload.
    delivery->event.value = record.value().empty() && stream::routed_id(record) ? "null" : record.value();
    // Records without a key are in no order.
    if (delivery->key.empty()) delivery->key = fmt::format("#{}", record.offset());
    WT_TRY(fill_from_topic(*delivery));
    if (delivery->lookup) delivery->lookup->commit = CommitPoint::of_plain(record);
  }
  if (!delivery || (delivery->silent && !delivery->barrier)) return std::nullopt;
  if (!delivery->lookup) drop_unneeded_event(*delivery);
  return delivery;
}

void Renderer::drop_unneeded_event(Delivery& delivery) const {
  if (options_.dead_letter_after && !delivery.silent) return;
  std::string().swap(delivery.event.value);
  std::string().swap(delivery.event.supplement);
}

Result<> Renderer::complete(Delivery& delivery, const LookupOutcome& outcome) {
  const size_t bytes_before = delivery.bytes();
  if (delivery.event.schema_version == 0) {
    WT_TRY(fill_from_topic(delivery, &outcome));
  } else {
    WT_TRY(fill_from_table(delivery, &outcome));
  }
  delivery.lookup.reset();
  drop_unneeded_event(delivery);
  delivery.lookup_bytes = std::max(delivery.bytes(), bytes_before) - bytes_before;
  return {};
}

Result<std::optional<Delivery>> Renderer::render_change(const Message& record, const Stamp& stamp) {
  const HookFilter& filter = options_.filter;
  const bool deletes_old_key = deletes_old_keys_ && !(stamp.key_change && record.header(schemas::kSameRowHeader));
  const bool is_old_key = deletes_old_key && stamp.op == Op::kDelete;
  const Op op = stamp.key_change && !is_old_key ? Op::kUpdate : stamp.op;
  // A key change also orders a row's delete after its insert.
  const bool orders = stamp.key_change && takes(filter, Op::kDelete);
  const Selected& selected = catalog_.topics().find(record.topic())->second;
  // Someone has asked for a backfill's rows, whatever `ops` says.
  const bool is_taken = takes(filter, op) || !selected.side_of.empty();
  skip_reason_ = stamp.resync ? SkipReason::kRepeatedCopy : op == Op::kRead ? SkipReason::kCopiedRow : SkipReason::kOps;
  if (stamp.resync || stamp.tombstone || (!is_taken && !orders)) return std::nullopt;

  WT_ASSIGN(const schemas::TableSchema* table, catalog_.schema(record.topic(), stamp.schema_version));
  // The topic may have events from a time when the sink did not select its table, or of another table with that name.
  if (!catalog_.spec().follows(selected.source, *table)) {
    skip_reason_ = SkipReason::kOtherTable;
    return std::nullopt;
  }
  WT_ASSIGN(const schemas::FormatKind* format, schemas::format_of(*table));
  Delivery delivery = delivery_of(record);
  if ((stamp.key_change || op == Op::kTruncate) && !stamp.position.from_copy()) {
    delivery.barrier = barrier_of(record, stamp, *table, *format, deletes_old_key ? Op::kDelete : Op::kInsert);
  }
  delivery.silent = !is_taken || !is_event(stamp) || (stamp.key_change && stamp.op == Op::kDelete && !is_old_key);
  if (delivery.silent) return delivery;
  WT_ASSIGN(const std::string_view value, decoder_.json_value(record.value(), *table));
  delivery.event.value = value;
  if (table->avro) {
    WT_ASSIGN(delivery.event.key, decoder_.json_key(record.key(), *table));
  }
  if (!stamp.position.from_copy()) delivery.commit_ms = stream::commit_time(value);
  if (format->has_supplement()) delivery.event.supplement = record.header(schemas::kSupplementHeader).value_or("");
  delivery.event.op = op;
  delivery.event.schema_version = stamp.schema_version;
  if (stamp.key_change && !is_old_key) WT_TRY(make_update(delivery.event, record.header(schemas::kOldRowHeader)));
  delivery.is_early = stamp.early;
  WT_TRY(fill_from_table(delivery));
  if (delivery.lookup) delivery.lookup->commit = CommitPoint::of_change(delivery.event.value, stamp.position.lsn);
  return delivery;
}

Result<std::optional<Delivery>> Renderer::render_retry(const Message& record) {
  WT_ASSIGN(const base::Json letter, parse_dead_letter(record));
  Delivery delivery = delivery_of(record);
  delivery.event = event_in(letter, record.key());
  delivery.id = letter["id"].text();
  delivery.key =
      fmt::format("{} {}", delivery.event.partition.topic, record.key().empty() ? delivery.id : record.key());
  if (!delivery.event.transaction.empty()) {
    delivery.render_error =
        base::fail("dead letter {} holds a transaction, but the sink sends single events", delivery.id)
            .fix("set `per: transaction` again and retry it, or drop it")
            .error();
  } else if (delivery.event.schema_version == 0) {
    WT_TRY(fill_from_topic(delivery));
  } else if (Result<> filled = fill_from_table(delivery); !filled) {
    if (filled.error().kind == base::ErrorKind::kTransient) return base::Failure(filled.error());
    delivery.render_error = filled.error();
  }
  // A dead letter does not keep its record's position.
  const std::string_view change = delivery.event.schema_version == 0 ? std::string_view() : delivery.event.value;
  if (delivery.lookup) delivery.lookup->commit = CommitPoint::of_change(change, CommitPoint::kEverything);
  return delivery;
}

Result<const BoundHook*> Renderer::plan_for(const schemas::TableSchema& table) {
  if (const auto found = plans_.find(&table); found != plans_.end()) return &found->second;
  Result<BoundHook> plan = BoundHook::make(options_, table);
  if (!plan) {
    unfit_.insert(&table);
    return base::fail("the sink does not fit the events in the log: {}", plan.error().message)
        .fix(
            "logged events stay as they are, so give the sink settings that fit them, and reload or apply its file{}{}",
            plan.error().fix.empty() ? "" : ": ", plan.error().fix);
  }
  // Events from before the table had old rows count as ones whose old row is unknown.
  if (Result<> fits = plan->check_old_rows(options_, table);
      !fits && !catalog_.versions(table.topic)[0]->has_old_rows) {
    lacking_old_rows_.insert(table.topic);
    return base::Failure(std::move(fits).error());
  }
  return &plans_.emplace(&table, *std::move(plan)).first->second;
}

Result<const BoundHook*> Renderer::plan_for(const schemas::TableSchema& table, const rules::LookupResults& results) {
  const std::pair key(&table, shapes_of(results));
  if (const auto found = plans_with_lookups_.find(key); found != plans_with_lookups_.end()) return &found->second;
  Result<BoundHook> plan = BoundHook::make(options_, table, key.second);
  if (!plan)
    return base::fail("the sink does not fit what its lookups give: {}", plan.error().message)
        .fix("{}", plan.error().fix);
  return &plans_with_lookups_.emplace(key, *std::move(plan)).first->second;
}

bool Renderer::may_fit_now() const {
  const auto has_old_rows = [&](const std::string& topic) { return catalog_.versions(topic)[0]->has_old_rows; };
  const auto fits = [&](const schemas::TableSchema* table) {
    return BoundHook::make(options_, catalog_.store_of(table->topic).with_later_names(*table)).has_value();
  };
  return std::ranges::any_of(lacking_old_rows_, has_old_rows) || std::ranges::any_of(unfit_, fits);
}

Result<> Renderer::fill_from_table(Delivery& delivery, const LookupOutcome* outcome) {
  const Event& event = delivery.event;
  WT_ASSIGN(const schemas::TableSchema* table, catalog_.schema(event.partition.topic, event.schema_version));
  WT_ASSIGN(const BoundHook* plan, outcome != nullptr && *outcome ? plan_for(*table, **outcome) : plan_for(*table));
  arena_.clear();
  WT_ASSIGN(const schemas::DecodedEvent decoded, decoder_.decode(event.value, event.supplement, *table, arena_));
  if (!base::is_header_value(decoded.id)) return foreign(event);
  delivery.id = decoded.id;
  if (options_.cooldown && table->oid != 0 && (decoded.after || decoded.before)) {
    delivery.shares_key = !table->record_key.empty();
    delivery.row_id = row_id_of(catalog_.topics().at(event.partition.topic).source, *table,
                                decoded.after ? *decoded.after : *decoded.before);
  }
  rules::Change change{event.op, decoded.before, decoded.after, decoded.id};
  change.is_under_new_key = deletes_old_keys_ && changes_any(table->key, change);
  // Such a format splits an update only if the record's key changes.
  const bool lacks_delete =
      change.is_under_new_key && !event.supplement.empty() && !changes_any(table->record_key_columns(), change);
  const Result<Decision> filled =
      lacks_delete
          ? base::fail("it changes the primary key under one `key`, so this format has no delete of the old row")
                .fix("put the primary key's columns in the table's `key` too, or use Waltide's own format")
          : fill(delivery, *plan, *table, change, outcome);
  if (!filled) {
    delivery.render_error =
        render_error_of(filled.error(), fmt::format("event {} of table {}", delivery.id, table->name.text()));
  } else if (*filled == Decision::kUnknown && !delivery.is_early) {
    UndecidedEvents& undecided = undecided_[delivery.partition];
    undecided.table = table->name.text();
    undecided.add_time(delivery.commit_ms.value_or(base::unix_ms()));
    std::string key;
    schemas::EventEncoder(*table, "", "").append_key(key, decoded.after ? *decoded.after : *decoded.before);
    undecided.add_key(key);
  }
  return {};
}

std::string Renderer::plain_id(const Message& record) const {
  if (const std::optional<std::string_view> own = stream::routed_id(record)) {
    std::string id;
    base::is_header_value(*own) ? void(id = *own) : base::append_percent_encoded(id, *own);
    return id;
  }
  std::string id = fmt::format("{}-{}-{}", record.topic(), record.partition(), record.offset());
  // A signature's parts are joined by dots.
  std::ranges::replace(id, '.', '_');
  const auto end = short_ids_.below.find({std::string(record.topic()), record.partition()});
  const bool is_short =
      end != short_ids_.below.end() && record.offset() < end->second && record.timestamp_ms() <= short_ids_.until_ms;
  // A topic that is made anew, or restored from a backup, uses its offsets again.
  return is_short ? id : fmt::format("{}-{}", id, record.timestamp_ms());
}

Result<> Renderer::fill_from_topic(Delivery& delivery, const LookupOutcome* outcome) {
  Event& event = delivery.event;
  Result<> converted;
  if (schemas::avro::framed_id(event.value)) {
    Result<std::string> json = plain_avro_.to_json(event.partition.topic, stream::RecordPart::kValue, event.value);
    if (!json && json.error().kind == base::ErrorKind::kTransient) return base::Failure(json.error());
    json ? void(event.value = *std::move(json)) : void(converted = base::Failure(json.error()));
  }
  const auto attempt = [&]() -> Result<> {
    WT_TRY(std::move(converted));
    WT_ASSIGN(const base::Json value, base::Json::parse(event.value));
    const PlainRecord record(event.partition.topic, value, fields_);
    if (plain_plans_.size() >= kMaxPlainShapes) plain_plans_.clear();
    const rules::LookupShapes shapes = outcome != nullptr && *outcome ? shapes_of(**outcome) : rules::LookupShapes();
    const auto [entry, is_new] = plain_plans_.try_emplace({record.signature(), shapes});
    PlainPlan& plain = entry->second;
    if (is_new) plain.plan = BoundHook::make(options_, plain.shape = record.shape(), shapes);
    if (!plain.plan) return base::Failure(plain.plan.error());
    WT_TRY(fill(delivery, *plain.plan, plain.shape, {.after = record.row(), .id = delivery.id}, outcome));
    return {};
  };
  if (const Result<> filled = attempt(); !filled) {
    delivery.render_error =
        render_error_of(filled.error(), fmt::format("the record at offset {} of partition {} of topic {}", event.offset,
                                                    event.partition.partition, event.partition.topic));
  }
  return {};
}

Result<> Renderer::ask_for_lookups(Delivery& delivery, const BoundHook& plan, const rules::Change& change) const {
  WT_ASSIGN(LookupRequest request, plan.lookup_request(options_, change));
  request.is_plain = delivery.event.schema_version == 0;
  // JSON has one type for all numbers, and comparing an integer column with a numeric would not use its index.
  for (LookupArguments& arguments : request.arguments) {
    if (request.is_plain) std::ranges::replace(arguments.types, std::string("numeric"), std::string());
  }
  delivery.lookup = std::make_shared<LookupRequest>(std::move(request));
  return {};
}

Result<Decision> Renderer::decide(const BoundFilter& filter, const rules::Change& change) const {
  if (!where_uses_lookups_ || change.lookups != nullptr) return filter.decide(change);
  // Until the lookups have run, a rule that uses them can only rule an event out.
  if (runs_lookups_)
    return filter.decide(change).value_or(Decision::kSend) == Decision::kSkip ? Decision::kSkip : Decision::kSend;
  WT_ASSIGN(const Decision decision, filter.decide(change));
  return decision == Decision::kSendOldUnknown ? Decision::kSend : decision;
}

Result<Decision> Renderer::fill(Delivery& delivery, const BoundHook& plan, const schemas::TableSchema& table,
                                rules::Change change, const LookupOutcome* outcome) {
  if (outcome != nullptr && !*outcome) return base::Failure(outcome->error());
  if (outcome != nullptr) change.lookups = &**outcome;
  WT_ASSIGN(const Decision decision, decide(plan.filter, change));
  // A truncate has no row to put in a template, so a hook with one gets truncates only by asking for them.
  const bool lacks_row = change.op == schemas::Op::kTruncate && options_.filter.ops.empty() && !fields_.empty();
  delivery.silent = decision == Decision::kSkip || decision == Decision::kUnknown || lacks_row;
  skip_reason_ = lacks_row                        ? SkipReason::kOps
                 : decision == Decision::kUnknown ? SkipReason::kUnknownValue
                                                  : SkipReason::kRule;
  if (delivery.silent) return decision;
  if (runs_lookups_ && outcome == nullptr) {
    WT_TRY(ask_for_lookups(delivery, plan, change));
    return decision;
  }
  change.old_unknown = decision == Decision::kSendOldUnknown;
  change.resolved = delivery.resolves = decision == Decision::kResolve;
  const std::string& value = delivery.event.value;
  const bool is_plain = delivery.event.schema_version == 0;
  std::string extended =
      decision == Decision::kSend ? "" : with_flag(value, change.resolved ? "resolved" : "old_unknown");
  if (outcome != nullptr) {
    extended =
        is_plain ? with_plain_lookups(value, **outcome) : with_lookups(extended.empty() ? value : extended, **outcome);
  }
  WT_ASSIGN(delivery.content, target_.content({table, change, extended.empty() ? value : extended, plan, is_plain}));
  return decision;
}

std::optional<base::Error> Renderer::schema_mismatch() const {
  for (const auto& [topic, selected] : catalog_.topics()) {
    const std::vector<const schemas::TableSchema*> versions = catalog_.versions(topic);
    if (versions.size() < 2) continue;
    const Result<> fits = check_hook(options_, catalog_.store_of(topic).with_later_names(*versions[0]));
    if (fits ||
        std::ranges::none_of(versions, [&](const auto* table) { return check_hook(options_, *table).has_value(); })) {
      continue;
    }
    base::Error error = base::within(fits.error(), "the table has changed").error();
    error.kind = base::ErrorKind::kPermanent;
    return error;
  }
  return std::nullopt;
}

}  // namespace sinks::hook
