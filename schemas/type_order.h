#pragma once

#include <string_view>

namespace schemas {

/// SQL for UserType::order of the row `t` of pg_type. A domain's collation is left out if it calls different texts
/// equal, since a target could not tell such keys apart.
inline constexpr std::string_view kTypeOrderSql = R"(
  coalesce(case t.typtype
    when 'd' then (select 'collate ' || c.oid::regcollation from pg_collation c, pg_type b
                   where c.oid = t.typcollation and collisdeterministic and b.oid = t.typbasetype and b.typcollation <> c.oid)
    when 'c' then (select string_agg(format('alter attribute %I type %s collate %s', attname, format_type(atttypid, atttypmod),
                                            attcollation::regcollation), ', ' order by attnum)
                   from pg_attribute join pg_type f on f.oid = atttypid
                   where attrelid = t.typrelid and attnum > 0 and not attisdropped and attcollation <> f.typcollation)
    when 'r' then (select concat_ws(', ',
        (select 'collation = ' || rngcollation::regcollation from pg_type where oid = rngsubtype and typcollation <> rngcollation),
        (select format('subtype_opclass = %s.%I', opcnamespace::regnamespace, opcname) from pg_opclass
         where oid = rngsubopc and not opcdefault))
      from pg_range where rngtypid = t.oid) end, ''))";

}  // namespace schemas
