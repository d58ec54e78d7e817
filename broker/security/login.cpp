#include "broker/security/login.h"

#include <algorithm>
#include <utility>

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace broker {
namespace {

constexpr std::string_view kPlain = "PLAIN";
constexpr int64_t kQuickFailures = 3;
constexpr size_t kNonceBytes = 18;
constexpr size_t kMaxQuotedBytes = 100;

/// Undoes SCRAM's =2C and =3D.
std::string unescape(std::string_view name) {
  std::string plain;
  while (!name.empty()) {
    const bool is_escape = name.starts_with("=2C") || name.starts_with("=3D");
    plain += name.starts_with("=2C") ? ',' : name.front();
    name.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

std::string base64_of(std::string_view bytes) {
  std::string text;
  base::append_base64(text, bytes);
  return text;
}

}  // namespace

void Login::certify(const std::string& name) {
  if (!is_required() || stage_ != Stage::kAnonymous || !controller::validate_user_name(name)) return;
  stage_ = Stage::kCertified;
  caller_.user = name;
}

void Login::check_certificate(const controller::Access& access) {
  if (stage_ != Stage::kCertified || access.find_user(caller_.user) != nullptr) return;
  stage_ = Stage::kAnonymous;
  caller_.user.clear();
}

std::vector<std::string> Login::mechanisms() const {
  std::vector<std::string> names;
  if (!is_required()) return names;
  for (const base::ScramHash hash : base::kScramHashes) names.emplace_back(base::mechanism_name(hash));
  if (is_encrypted_) names.emplace_back(kPlain);
  return names;
}

std::unexpected<ApiError> Login::fail(ErrorCode code, const std::string& why) {
  stage_ = Stage::kFailed;
  caller_.user.clear();
  failure_ = why;
  return std::unexpected(ApiError{code, why});
}

Answer<> Login::begin(const std::string& mechanism, bool bare_tokens) {
  if (!is_required()) return reject(ErrorCode::kIllegalSaslState, "Authentication is off.");
  if (stage_ != Stage::kAnonymous && stage_ != Stage::kCertified) {
    return fail(ErrorCode::kIllegalSaslState, "A connection logs in only once.");
  }
  if (std::ranges::count(mechanisms(), mechanism) == 0) {
    return fail(ErrorCode::kUnsupportedSaslMechanism, "Use SCRAM-SHA-256 or SCRAM-SHA-512, or PLAIN over TLS.");
  }
  for (const base::ScramHash hash : base::kScramHashes) {
    if (mechanism == base::mechanism_name(hash)) hash_ = hash;
  }
  stage_ = Stage::kBegun;
  caller_.user.clear();
  bare_tokens_ = bare_tokens;
  return {};
}

Answer<std::string> Login::take(std::string_view token, const controller::Access& access) {
  if (!is_required()) return reject(ErrorCode::kIllegalSaslState, "Authentication is off.");
  if (stage_ != Stage::kBegun && stage_ != Stage::kChallenged) {
    return fail(ErrorCode::kIllegalSaslState, "SaslAuthenticate must follow a SaslHandshake.");
  }
  const std::optional<std::string> answer = hash_ == base::ScramHash::kUnknown ? take_password(token, access)
                                            : stage_ == Stage::kBegun          ? take_client_first(token, access)
                                                                               : take_client_final(token);
  if (answer) return *answer;
  LoginThrottle& throttle = credential_provider_->throttle();
  is_slowed_ = throttle.failures(caller_.host, claimed_, base::now()) >= kQuickFailures;
  if (was_throttled_)
    return fail(ErrorCode::kSaslAuthenticationFailed, "Too many logins have failed. Try again shortly.");
  throttle.note_failure(caller_.host, claimed_, base::now());
  // An unknown name is not logged, since it may be a password that was typed in the wrong field.
  const bool is_known = claimed_ == controller::kBuiltInUser || access.find_user(claimed_) != nullptr;
  std::unexpected<ApiError> failed = fail(ErrorCode::kSaslAuthenticationFailed, "The user or the password is wrong.");
  failure_ = is_known ? fmt::format("a wrong password for user {}", base::abbreviate(claimed_, kMaxQuotedBytes))
                      : "a login as an unknown user";
  return failed;
}

std::optional<std::string> Login::take_password(std::string_view token, const controller::Access& access) {
  const std::vector<std::string_view> parts = base::split(token, '\0');
  if (parts.size() != 3 || (!parts[0].empty() && parts[0] != parts[1])) return std::nullopt;
  claimed_ = parts[1];
  credential_ = credential_provider_->any_credential_of(claimed_, access.find_user(claimed_));
  if (is_throttled() || !credential_.accepts_password(parts[2])) return std::nullopt;
  admit();
  return "";
}

std::optional<std::string> Login::take_client_first(std::string_view token, const controller::Access& access) {
  const std::vector<std::string_view> parts = base::split(token, ',');
  if (parts.size() < 4 || (parts[0] != "n" && parts[0] != "y") || !parts[2].starts_with("n=") ||
      !parts[3].starts_with("r=")) {
    return std::nullopt;
  }
  claimed_ = unescape(parts[2].substr(2));
  if (!parts[1].empty() && parts[1] != fmt::format("a={}", parts[2].substr(2))) return std::nullopt;
  header_ = token.substr(0, parts[0].size() + parts[1].size() + 2);
  credential_ = credential_provider_->credential_of(claimed_, access.find_user(claimed_), hash_);
  nonce_ = fmt::format("{}{}", parts[3].substr(2), base::random_hex(kNonceBytes));
  std::string challenge = fmt::format("r={},s={},i={}", nonce_, base64_of(credential_.salt), credential_.iterations);
  transcript_ = fmt::format("{},{},", token.substr(header_.size()), challenge);
  stage_ = Stage::kChallenged;
  return challenge;
}

std::optional<std::string> Login::take_client_final(std::string_view token) {
  const std::vector<std::string_view> parts = base::split(token, ',');
  std::string proof;
  // Before release 2.6.1, librdkafka puts its own nonce before the combined one.
  if (parts.size() < 3 || parts[0] != "c=" + base64_of(header_) || !parts[1].starts_with("r=") ||
      !parts[1].ends_with(nonce_) || !parts.back().starts_with("p=") ||
      !base::append_from_base64(proof, parts.back().substr(2))) {
    return std::nullopt;
  }
  transcript_ += token.substr(0, token.rfind(','));
  if (is_throttled() || !credential_.accepts_proof(transcript_, proof)) return std::nullopt;
  admit();
  return "v=" + base64_of(credential_.sign(std::exchange(transcript_, {})));
}

bool Login::is_throttled() {
  // The node's own pipelines log in as the built-in user, whose secret is too long to guess, and must not be shut out.
  was_throttled_ =
      claimed_ != controller::kBuiltInUser &&
      credential_provider_->throttle().failures(caller_.host, claimed_, base::now()) >= LoginThrottle::kSpareFailures;
  return was_throttled_;
}

void Login::admit() {
  stage_ = Stage::kProven;
  caller_.user = claimed_;
}

bool Login::is_revoked(const controller::Access& access) const {
  if (stage_ != Stage::kProven || caller_.user == controller::kBuiltInUser) return false;
  const controller::User* user = access.find_user(caller_.user);
  const base::ScramCredential* current = user == nullptr ? nullptr : user->credential(credential_.hash);
  return current == nullptr || current->stored_key != credential_.stored_key;
}

}  // namespace broker
