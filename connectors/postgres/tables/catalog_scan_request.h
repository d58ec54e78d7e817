#pragma once

#include <string_view>

/// A message in the WAL that makes a source read the catalog before it goes on. So a mark beyond the message accounts
/// for all DDL before it, even DDL that sends no rows.
namespace connectors::postgres {

/// Gives the message's LSN. It is decoded once a later commit has flushed it.
inline constexpr const char* kRequestCatalogScanSql = "select pg_logical_emit_message(false, 'waltide', 'survey')";

/// `message` is pgoutput's.
inline bool requests_catalog_scan(std::string_view message) {
  using namespace std::string_view_literals;
  return message.starts_with('M') && message.ends_with("waltide\0\0\0\0\6survey"sv);
}

}  // namespace connectors::postgres
