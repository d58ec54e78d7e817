#include "connectors/log/avro_registrar.h"

#include <algorithm>

#include "schemas/avro/names.h"
#include "schemas/formats/avro/record_converter.h"
#include "schemas/formats/avro/schema_fit.h"

namespace connectors {
namespace {

namespace avro = schemas::avro;
using base::Result;
using schemas::RegisteredSchema;
using schemas::TableSchema;

constexpr std::string_view kKeysRegistryFix = "set `registry` to the one that they were written with";

Result<avro::Schema> parse_avro(std::string_view text) { return avro::Schema::parse(text, avro::Strictness::kLenient); }

bool is_registered(const TableSchema* version) {
  return version->avro && version->avro->value.id != AvroRegistrar::kUnregistered;
}

/// Whether their keys are the same columns, whatever those are called.
bool has_same_key_columns(const TableSchema& earlier, const TableSchema& table) {
  const bool has_numbers = earlier.has_identities() && table.has_identities() && earlier.oid == table.oid;
  return std::ranges::equal(avro::key_columns(earlier), avro::key_columns(table), [&](size_t before, size_t now) {
    return earlier.columns[before].name == table.columns[now].name ||
           (has_numbers && earlier.identities[before].number == table.identities[now].number);
  });
}

/// How well the last of them fits, which is the widest.
Result<avro::Fit> fit_of_keys(std::span<const RegisteredSchema> keys, const avro::Type& wanted) {
  if (keys.empty()) return avro::Fit::kOther;
  WT_ASSIGN(const avro::Schema held, parse_avro(keys.back().text));
  return avro::fit_of(held.root(), wanted);
}

/// Those of the newest version that has the same key. A replay goes back to shapes that the table had before the last.
Result<std::vector<RegisteredSchema>> logged_keys(const TableSchema& table, std::span<const TableSchema* const> earlier,
                                                  const avro::Type& wanted) {
  for (const TableSchema* version : earlier) {
    if (!version->avro || !has_same_key_columns(*version, table)) continue;
    WT_ASSIGN(const avro::Fit fit, fit_of_keys(version->avro->keys, wanted));
    if (fit != avro::Fit::kOther) return version->avro->keys;
  }
  return std::vector<RegisteredSchema>();
}

/// The text of `key` with the field names that the topic's keys have, since a registry would refuse others.
Result<std::string> with_logged_names(base::Json key, const TableSchema& table,
                                      std::span<const TableSchema* const> earlier) {
  for (const TableSchema* version : earlier) {
    if (!version->avro || version->avro->keys.empty() || !has_same_key_columns(*version, table)) continue;
    WT_ASSIGN(const avro::Schema first, parse_avro(version->avro->keys.front().text));
    if (first.root().fields.size() != key["fields"].items().size()) continue;
    base::Json fields = base::Json::array();
    for (const avro::Field& held : first.root().fields) {
      base::Json field = avro::field_json(held.name, key["fields"].items()[fields.items().size()]["type"]);
      if (avro::label_of(held) != held.name) field.set(avro::kColumnProperty, avro::label_of(held));
      fields.push(std::move(field));
    }
    key.set("fields", std::move(fields));
    break;
  }
  return key.dump();
}

}  // namespace

const TableSchema* AvroRegistrar::first_registered(std::span<const TableSchema* const> versions) {
  const auto found = std::ranges::find_if(versions, is_registered);
  return found == versions.end() ? nullptr : *found;
}

Result<> AvroRegistrar::check_ids(std::span<const TableSchema* const> tables) const {
  if (tables.empty()) return {};
  // A registry that was restored from a backup lacks the newest.
  const auto [oldest, newest] =
      std::ranges::minmax(tables, {}, [](const TableSchema* table) { return table->avro->value.id; });
  for (const TableSchema* table : {newest, oldest}) {
    WT_TRY(check_id(*table, table->avro->value));
    for (const RegisteredSchema& key : table->avro->keys) WT_TRY(check_id(*table, key));
    if (oldest == newest) break;
  }
  return {};
}

Result<> AvroRegistrar::check_id(const TableSchema& table, const RegisteredSchema& logged) const {
  const Result<std::optional<std::string>> text = registry_.schema_by_id(logged.id);
  if (!text && text.error().kind != base::ErrorKind::kUsage) return base::Failure(text.error());
  WT_ASSIGN(const avro::Schema ours, parse_avro(logged.text));
  const Result<avro::Schema> theirs = parse_avro(text && *text ? **text : "");
  if (theirs && avro::reads_alike(ours.root(), theirs->root())) return {};
  return base::fail("the records of topic {} have Avro schema {}, and the {} registry has {} under that id",
                    table.topic, logged.id, spec_.registry.is_built_in() ? "built-in" : "schema",
                    text && !*text ? "nothing" : "another")
      .fix(
          "set `registry` to the one that the source has used, or restore that with its ids. Otherwise start a source "
          "with another name, slot and topics");
}

Result<> AvroRegistrar::register_again(const TableSchema& table) const {
  for (const RegisteredSchema& key : table.avro->keys) WT_TRY(register_again(table, "-key", key));
  return register_again(table, "-value", table.avro->value);
}

Result<> AvroRegistrar::register_again(const TableSchema& table, const char* suffix,
                                       const RegisteredSchema& logged) const {
  WT_ASSIGN(const RegisteredSchema now, register_as(table.topic + suffix, logged.text));
  // After an import, a registry can have one schema under two ids.
  return now.id == logged.id ? Result<>() : check_id(table, logged);
}

Result<schemas::AvroEncoding> AvroRegistrar::table_encoding(const TableSchema& table,
                                                            std::span<const TableSchema* const> earlier,
                                                            std::optional<int32_t> last_key_id, VersionUse use) const {
  const Result<schemas::AvroSchemas> wanted = spec_.format->avro_schemas(table, spec_.name);
  if (!wanted) return base::within(wanted.error(), "table {}", table.name.text());
  schemas::AvroEncoding described{.value = {kUnregistered, wanted->value.dump()}};
  schemas::AvroEncoding encoding = described;
  const TableSchema* last = first_registered(earlier);
  if (!wanted->key.is_null()) {
    WT_ASSIGN(const avro::Schema key, parse_avro(wanted->key.dump()));
    WT_ASSIGN(encoding.keys, earlier.empty() ? keys_to_continue(table.topic, key.root(), last_key_id)
                                             : logged_keys(table, earlier, key.root()));
    WT_ASSIGN(const avro::Fit fit, fit_of_keys(encoding.keys, key.root()));
    // A start checks only the ids that were last in use, and the registry may have lost others.
    if (use == VersionUse::kToWrite && last != nullptr && last->avro->keys != encoding.keys) {
      for (const RegisteredSchema& each : encoding.keys) WT_TRY(register_again(table, "-key", each));
    }
    if (fit != avro::Fit::kWhole && use == VersionUse::kToWrite) {
      WT_ASSIGN(std::string text, with_logged_names(wanted->key, table, earlier));
      WT_ASSIGN(encoding.keys.emplace_back(), register_as(table.topic + "-key", std::move(text)));
    } else if (fit != avro::Fit::kWhole && !earlier.empty()) {
      return described;
    }
  }
  if (last != nullptr && last->avro->value.text == encoding.value.text && last->avro->keys == encoding.keys)
    return *last->avro;
  // A topic's first version has the keys that it continues.
  if (use == VersionUse::kToDescribe) return earlier.empty() ? encoding : described;
  const auto same = std::ranges::find_if(earlier, [&](const TableSchema* version) {
    return is_registered(version) && version->avro->value.text == encoding.value.text;
  });
  if (same == earlier.end()) {
    WT_ASSIGN(encoding.value, register_as(table.topic + "-value", described.value.text));
    return encoding;
  }
  encoding.value = (*same)->avro->value;
  WT_TRY(register_again(table, "-value", encoding.value));
  return encoding;
}

Result<schemas::AvroEncoding> AvroRegistrar::routed_encoding(const std::string& topic,
                                                             const schemas::AvroSchemas& wanted,
                                                             std::optional<int32_t> last_key_id) const {
  schemas::AvroEncoding encoding;
  WT_ASSIGN(const avro::Schema key, parse_avro(wanted.key.dump()));
  WT_ASSIGN(encoding.keys, keys_to_continue(topic, key.root(), last_key_id));
  if (encoding.keys.empty()) {
    WT_ASSIGN(encoding.keys.emplace_back(), register_as(topic + "-key", wanted.key.dump()));
  }
  WT_ASSIGN(encoding.value, register_as(topic + "-value", wanted.value.dump()));
  return encoding;
}

Result<RegisteredSchema> AvroRegistrar::register_as(const std::string& subject, std::string text) const {
  const Result<int32_t> id = registry_.register_schema(subject, text);
  if (id) return RegisteredSchema{*id, std::move(text)};
  base::Error error = base::within(id.error(), "cannot register the Avro schema of subject {}", subject).error();
  if (error.kind == base::ErrorKind::kTransient) return base::Failure(std::move(error));
  error.kind = base::ErrorKind::kPermanent;
  if (error.fix.empty()) {
    error.fix = fmt::format(
        R"(if it is incompatible and its consumers can take the change, PUT {{"compatibility": "NONE"}} to the registry's /config/{})",
        subject);
  }
  return base::Failure(std::move(error));
}

Result<AvroRegistrar::Keys> AvroRegistrar::keys_to_continue(const std::string& topic, const avro::Type& wanted,
                                                            std::optional<int32_t> last_key_id) const {
  RegisteredSchema found;
  if (last_key_id) {
    WT_ASSIGN(std::optional<std::string> text, registry_.schema_by_id(*last_key_id));
    if (!text) {
      return base::fail("the keys in topic {} have Avro schema {}, which the registry does not have", topic,
                        *last_key_id)
          .fix("{}", kKeysRegistryFix);
    }
    found = {*last_key_id, *std::move(text)};
  } else {
    // Retention may have removed the records, while consumers still hold their keys.
    if (spec_.format->traits().predecessor.empty()) return Keys();
    WT_ASSIGN(const auto latest, registry_.latest_version(topic + "-key"));
    if (!latest) return Keys();
    found = {latest->id, latest->schema};
  }
  WT_ASSIGN(const avro::Schema held, parse_avro(found.text));
  if (avro::has_same_fields(held.root(), wanted) && avro::fit_of(held.root(), wanted) != avro::Fit::kOther)
    return Keys{std::move(found)};
  if (!last_key_id) return Keys();
  if (held.root().short_name() != wanted.short_name()) {
    return base::fail("the keys in topic {} have Avro schema {}, and the registry has no key under that id", topic,
                      found.id)
        .fix("{}", kKeysRegistryFix);
  }
  return base::
      fail("the keys in topic {} are ({}), and the source would write ({}), which would move rows to other partitions",
           topic, avro::describe_fields(held.root()), avro::describe_fields(wanted))
          .fix(
              "give the source the `registry`, the table's `key` and the settings that they were written with, or "
              "another topic.prefix");
}

}  // namespace connectors
