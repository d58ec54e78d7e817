#include "connectors/postgres/catalog/provider.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace connectors::postgres {
namespace {

// A database that was moved to a cloud from Supabase often brings Supabase's roles along, so that comes last.
constexpr std::array<std::pair<std::string_view, Provider>, 4> kProviderRoles = {
    {{"rds_superuser", Provider::kRds},
     {"cloudsqlsuperuser", Provider::kCloudSql},
     {"azure_pg_admin", Provider::kAzure},
     {"supabase_admin", Provider::kSupabase}}};

std::string how_to_set(Provider provider, std::string_view name, std::string_view value) {
  switch (provider) {
    case Provider::kRds:
      return fmt::format("set {} = {} in the instance's parameter group (on Aurora, the cluster's)", name, value);
    case Provider::kCloudSql:
      return fmt::format("set the instance's database flag {} to {}", name, value);
    case Provider::kSupabase:
      return fmt::format("run `supabase --experimental --project-ref REF postgres-config update --config {}={}`", name,
                         value);
    case Provider::kAzure:
      return fmt::format("set the server parameter {} to {}", name, value);
    case Provider::kSelfManaged:
      break;
  }
  return fmt::format("run ALTER SYSTEM SET {} = {};", name, value);
}

}  // namespace

std::string provider_roles() {
  std::string array;
  for (const auto& [role, provider] : kProviderRoles) array += fmt::format("{}{}", array.empty() ? "{" : ",", role);
  return array + "}";
}

Provider recognise_provider(std::span<const std::string> roles) {
  for (const auto& [role, provider] : kProviderRoles) {
    if (std::ranges::count(roles, role) > 0) return provider;
  }
  return Provider::kSelfManaged;
}

std::string logical_wal_fix(Provider provider) {
  if (provider == Provider::kRds) return setting_fix(provider, "rds.logical_replication", "1");
  if (provider == Provider::kCloudSql) return setting_fix(provider, "cloudsql.logical_decoding", "on");
  if (provider == Provider::kSupabase)
    return "Supabase's servers come with wal_level = logical, so ask whoever runs this one to restore that";
  return setting_fix(provider, "wal_level", "logical");
}

std::string setting_fix(Provider provider, std::string_view name, std::string_view value) {
  return how_to_set(provider, name, value) + " and restart PostgreSQL";
}

std::string wal_limit_fix(Provider provider) {
  constexpr std::string_view kName = "max_slot_wal_keep_size";
  constexpr std::string_view kGoal = "set a limit that the disk can hold";
  if (provider == Provider::kSelfManaged) return fmt::format("{}, such as ALTER SYSTEM SET {} = '50GB';", kGoal, kName);
  if (provider == Provider::kSupabase)
    return fmt::format("{}: for 4 GB, {}", kGoal, how_to_set(provider, kName, "4GB"));
  if (provider == Provider::kAzure) return "Azure does not let you change it, so set an alert on the free storage";
  // These services take a bare number of MB.
  return fmt::format("{}, or else an alert on the free storage. For 50 GB, {}", kGoal,
                     how_to_set(provider, kName, "51200"));
}

std::string replication_sql(Provider provider, std::string_view role) {
  return provider == Provider::kRds ? fmt::format("GRANT rds_replication TO {};", role)
                                    : fmt::format("ALTER ROLE {} REPLICATION;", role);
}

std::string bypass_row_security_sql(Provider provider, int server_version, std::string_view role) {
  constexpr int kAzureGrantsItFrom = 160000;
  if (provider == Provider::kAzure && server_version < kAzureGrantsItFrom) return "";
  return fmt::format("ALTER ROLE {} BYPASSRLS;", role);
}

std::string_view direct_address_hint(Provider provider) {
  return provider == Provider::kSupabase ? "use the project's direct connection, db.REF.supabase.co:5432" : "";
}

}  // namespace connectors::postgres
