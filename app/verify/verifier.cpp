#include "app/verify/verifier.h"

#include <algorithm>

namespace app::verify {
namespace {

using base::Result;

constexpr size_t kKeysInMemory = 400000;
constexpr size_t kKeysPerRound = 50000;

}  // namespace

Result<> Verifier::for_each_suspect_group(RowChecksums& source, RowChecksums& target,
                                          const std::function<Result<>(Suspects)>& visit) {
  Suspects suspects;
  WT_TRY(RowChecksums::compare(source, target, kKeysInMemory, [&](const std::string& key, const std::string& note) {
    suspects.keys.push_back(key);
    suspects.notes.push_back(note);
    return suspects.keys.size() < kKeysPerRound ? Result<>() : visit(std::exchange(suspects, {}));
  }));
  return visit(std::move(suspects));
}

Result<> Verifier::check_ready() {
  WT_TRY(followed_.load());
  const std::string reason = followed_.why_not_ready(pair_);
  return reason.empty() ? Result<>() : base::transient("{}", reason);
}

Result<std::vector<std::string>> Verifier::round(std::span<const std::string> keys,
                                                 std::map<std::string, MismatchEvidence>& evidence,
                                                 std::vector<Discrepancy>& confirmed) {
  WT_ASSIGN(const int64_t applied, followed_.applied(pair_.topic));
  WT_ASSIGN(ObservedRows before, read_source(keys));
  WT_TRY(followed_.catch_up());
  WT_ASSIGN(ObservedRows target, read_target(keys));
  WT_ASSIGN(const bool quiet, is_quiet_since(applied));
  WT_TRY(check_ready());
  WT_ASSIGN(const bool visible, await_commits());
  if (!visible)
    return base::transient("a transaction that writes to it is waiting for a standby, or has been open for long");
  WT_ASSIGN(const ObservedRows after, read_source(keys));
  std::vector<std::string> open;
  for (const std::string& key : keys) {
    const auto verdict = evidence[key].add_round(before[key], target[key], after.at(key), quiet);
    if (verdict == MismatchEvidence::Verdict::kChanging) ++changing_;
    if (verdict == MismatchEvidence::Verdict::kOpen) open.push_back(key);
    if (verdict == MismatchEvidence::Verdict::kDiffers)
      confirmed.push_back({key, evidence[key], std::move(before[key]), std::move(target[key])});
  }
  return open;
}

Result<std::vector<Verifier::Discrepancy>> Verifier::confirm_keys(std::vector<std::string> keys) {
  std::map<std::string, MismatchEvidence> evidence;
  std::vector<Discrepancy> confirmed;
  while (!keys.empty()) {
    WT_ASSIGN(keys, round(keys, evidence, confirmed));
  }
  return confirmed;
}

Difference Verifier::describe(const Discrepancy& confirmed, std::vector<std::string> columns) {
  const Mismatch mismatch = confirmed.evidence.mismatch();
  return {mismatch,           mismatch == Mismatch::kExtra ? confirmed.target.label : confirmed.source.label,
          std::move(columns), std::max<int64_t>(std::abs(confirmed.source.copies - confirmed.target.copies), 1),
          confirmed.repaired, confirmed.source.rejection};
}

}  // namespace app::verify
