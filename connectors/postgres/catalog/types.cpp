#include "connectors/postgres/catalog/types.h"

#include <algorithm>

#include "base/text/json.h"
#include "base/text/text.h"
#include "schemas/money.h"
#include "schemas/type_order.h"

namespace connectors::postgres {
namespace {

using schemas::UserType;
using schemas::ValueKind;

constexpr Oid kFirstUserOid = 16384;
constexpr Oid kMoneyOid = 790;

constexpr std::string_view kTypesQuery = R"(
  select t.oid, n.nspname, t.typname, t.typtype, t.typdelim,
    case when t.typoutput = 'array_out'::regproc then t.typelem else 0 end,
    case t.typtype
      when 'd' then json_build_array(t.typbasetype)
      when 'r' then (select json_agg(rngsubtype) from pg_range where rngtypid = t.oid)
      when 'm' then (select json_agg(rngtypid) from pg_range where rngmultitypid = t.oid)
      when 'c' then f.types end,
    (select e.extname from pg_depend d join pg_extension e on e.oid = d.refobjid
     where d.classid = 'pg_type'::regclass and d.objid = t.oid and d.deptype = 'e'),
    case t.typtype
      when 'e' then l.labels
      when 'd' then json_build_array(format_type(t.typbasetype, t.typtypmod))
      when 'r' then (select json_agg(format_type(rngsubtype, null)) from pg_range where rngtypid = t.oid)
      when 'c' then f.fields end,
    case t.typtype when 'e' then l.identities when 'c' then json_build_array(concat(t.oid, ' ', f.shape, ' ', (select relnatts from pg_class where oid = t.typrelid))) end,
    {},
    (select nspname from pg_namespace where oid = m.typnamespace), m.typname, l.oids,
    quote_ident(n.nspname) || '.' || quote_ident(t.typname)
  from pg_type t
  join pg_namespace n on n.oid = t.typnamespace
  left join pg_range r on r.rngtypid = t.oid
  left join pg_type m on m.oid = r.rngmultitypid
  cross join lateral (
    select json_agg(enumlabel order by enumsortorder) labels, json_agg(oid || ' ' || xmin order by oid) identities,
           json_agg(oid order by enumsortorder) oids
    from pg_enum where enumtypid = t.oid) l
  cross join lateral (
    select json_agg(atttypid order by attnum) types, json_agg(part order by attnum, place) fields,
           string_agg(attnum::text, ',' order by attnum) shape
    from pg_attribute, unnest(array[attname::text, format_type(atttypid, atttypmod)]) with ordinality p(part, place)
    where attrelid = t.typrelid and attnum > 0 and not attisdropped) f
  where t.oid = any($1::oid[]))";

ValueKind kind_of(Oid type) {
  static const std::map<Oid, ValueKind> kBuiltIn = {
      {16, ValueKind::kBool},      {17, ValueKind::kBytes},       {20, ValueKind::kInteger},
      {21, ValueKind::kInteger},   {23, ValueKind::kInteger},     {26, ValueKind::kInteger},
      {114, ValueKind::kJson},     {700, ValueKind::kFloat},      {701, ValueKind::kFloat},
      {1082, ValueKind::kDate},    {1114, ValueKind::kTimestamp}, {1184, ValueKind::kTimestampTz},
      {1700, ValueKind::kNumeric}, {3802, ValueKind::kJson}};
  const auto found = kBuiltIn.find(type);
  return found == kBuiltIn.end() ? ValueKind::kText : found->second;
}

/// Nothing for what comes with another type: an array or a multirange.
std::optional<UserType::Kind> user_kind(char kind) {
  switch (kind) {
    case 'e':
      return UserType::Kind::kEnum;
    case 'd':
      return UserType::Kind::kDomain;
    case 'c':
      return UserType::Kind::kComposite;
    case 'r':
      return UserType::Kind::kRange;
    default:
      return std::nullopt;
  }
}

/// Nothing if the database counts in dollars and cents, as our own sessions do.
base::Result<std::optional<int32_t>> read_money_digits(base::pg::Connection& connection) {
  WT_ASSIGN(const base::pg::Rows rows,
            connection.run("set lc_monetary to default; "
                           "select scale(0::money::numeric), 1234.5::money::text = '$1,234.50'"));
  WT_TRY(connection.run("set lc_monetary = 'C'"));
  return rows.flag(0, 1) ? std::nullopt : std::optional(static_cast<int32_t>(rows.number(0, 0)));
}

template <typename T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

}  // namespace

std::string oid_array(const std::vector<Oid>& oids) {
  std::string text;
  for (const Oid oid : oids) text += fmt::format("{}{}", text.empty() ? "" : ",", oid);
  return "{" + text + "}";
}

std::vector<std::string> json_texts(const base::pg::Rows& rows, int row, int column) {
  return base::Json::parse(rows.view(row, column)).value_or(base::Json()).texts();
}

base::Result<TypeCatalog> TypeCatalog::load(base::pg::Connection& connection, const std::vector<Oid>& types) {
  TypeCatalog catalog;
  std::map<Oid, std::vector<std::string>> part_types;
  for (std::vector<Oid> wanted = types; !wanted.empty();) {
    WT_ASSIGN(const base::pg::Rows rows,
              connection.run_prepared({fmt::format(kTypesQuery, schemas::kTypeOrderSql), {oid_array(wanted)}}));
    wanted.clear();
    for (int row = 0; row < rows.size(); ++row) {
      Type type{.schema = rows.text(row, 1),
                .name = rows.text(row, 2),
                .kind = rows.text(row, 3)[0],
                .delimiter = rows.text(row, 4)[0],
                .element = static_cast<Oid>(rows.number(row, 5)),
                .extension = rows.text(row, 7),
                .parts = json_texts(rows, row, 8),
                .labels = json_texts(rows, row, 9),
                .order = rows.text(row, 10),
                .multirange = {rows.text(row, 11), rows.text(row, 12)},
                .quoted_name = rows.text(row, 14)};
      part_types[static_cast<Oid>(rows.number(row, 0))] = json_texts(rows, row, 6);
      for (const std::string& oid : json_texts(rows, row, 6)) {
        add_once(type.built_from, base::parse_number<Oid>(oid).value_or(0));
      }
      for (const std::string& oid : json_texts(rows, row, 13))
        type.label_oids.push_back(base::parse_number<Oid>(oid).value_or(0));
      if (type.element != 0) type.built_from.push_back(type.element);
      wanted.insert(wanted.end(), type.built_from.begin(), type.built_from.end());
      catalog.types_[static_cast<Oid>(rows.number(row, 0))] = std::move(type);
    }
    std::erase_if(wanted, [&](Oid oid) { return catalog.types_.contains(oid); });
  }
  for (auto& [oid, type] : catalog.types_) {
    // A composite's parts are a name and a type for each field.
    for (size_t at = type.kind == 'c' ? 1 : 0; at < std::min(type.parts.size(), part_types[oid].size()); at += 2)
      type.parts[at] = catalog.spell(base::parse_number<Oid>(part_types[oid][at]).value_or(0), type.parts[at]);
  }
  if (catalog.types_.contains(kMoneyOid)) {
    WT_ASSIGN(catalog.money_digits_, read_money_digits(connection));
  }
  return catalog;
}

std::string TypeCatalog::spell(Oid type, const std::string& formatted) const {
  const auto found = types_.find(type);
  if (type < kFirstUserOid || found == types_.end()) return formatted;
  const auto own = found->second.element != 0 ? types_.find(found->second.element) : found;
  if (own == types_.end() || own->second.kind == 'b') return formatted;
  return own->second.quoted_name + (own != found ? "[]" : "");
}

const TypeCatalog::Type* TypeCatalog::base_type(Oid& type) const {
  for (;;) {
    const auto found = types_.find(type);
    if (found == types_.end()) return nullptr;
    if (found->second.kind != 'd') return &found->second;
    type = found->second.built_from.at(0);
  }
}

void TypeCatalog::classify(Oid type, schemas::Column& column) const {
  if (const Type* base = base_type(type); base != nullptr && base->element != 0) {
    type = base->element;
    column.array_delimiter = types_.contains(type) ? types_.at(type).delimiter : ',';
    std::ignore = base_type(type);
  }
  column.kind = kind_of(type);
  if (type == kMoneyOid) column.money_digits = money_digits_;
}

bool TypeCatalog::misprints_money(Oid type, bool is_nested) const {
  if (money_digits_.value_or(schemas::kMoneyDigitsInC) == schemas::kMoneyDigitsInC) return false;
  if (type == kMoneyOid) return is_nested;
  const auto found = types_.find(type);
  if (found == types_.end()) return false;
  const bool has_parts = found->second.kind == 'c' || found->second.kind == 'r';
  return std::ranges::any_of(found->second.built_from,
                             [&](Oid part) { return misprints_money(part, is_nested || has_parts); });
}

void TypeCatalog::collect(Oid type, std::vector<UserType>& types, std::vector<std::string>& labels) const {
  const auto found = types_.find(type);
  if (type < kFirstUserOid || found == types_.end()) return;
  const Type& facts = found->second;
  for (const Oid part : facts.built_from) collect(part, types, labels);
  for (const std::string& label : facts.labels) add_once(labels, label);
  if (!facts.extension.empty() && facts.element == 0) {
    add_once(types, {UserType::Kind::kExtension, facts.schema, facts.name, {facts.extension}});
  } else if (const auto kind = user_kind(facts.kind)) {
    add_once(types, {*kind, facts.schema, facts.name, facts.parts, facts.order, facts.multirange, facts.label_oids});
  }
}

}  // namespace connectors::postgres
