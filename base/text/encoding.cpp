#include "base/text/encoding.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/assert.h"

namespace base {
namespace {

const unsigned char* as_bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.begin()); }

unsigned char* grow(std::string& out, size_t bytes) {
  out.resize(out.size() + bytes);
  return reinterpret_cast<unsigned char*>(out.data() + out.size() - bytes);
}

/// The value of a hexadecimal digit, or -1.
int hex_digit(char letter) {
  if (letter >= '0' && letter <= '9') return letter - '0';
  const int lower = letter | 0x20;
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

}  // namespace

void append_base64(std::string& out, std::string_view bytes) {
  // OpenSSL ends its output with a zero byte.
  EVP_EncodeBlock(grow(out, (bytes.size() + 2) / 3 * 4 + 1), as_bytes(bytes), static_cast<int>(bytes.size()));
  out.pop_back();
}

bool append_from_base64(std::string& out, std::string_view text) {
  if (text.empty()) return true;
  const size_t padding = text.size() - std::min(text.find('='), text.size());
  if (text.size() % 4 != 0 || padding > 2 || (padding > 0 && text.back() != '=')) return false;
  const size_t size = text.size() / 4 * 3;
  const int written = EVP_DecodeBlock(grow(out, size), as_bytes(text), static_cast<int>(text.size()));
  out.resize(out.size() - padding);
  return written == static_cast<int>(size);
}

void append_hex(std::string& out, std::string_view bytes) {
  unsigned char* to = grow(out, bytes.size() * 2);
  for (const unsigned char byte : bytes) {
    *to++ = "0123456789abcdef"[byte >> 4];
    *to++ = "0123456789abcdef"[byte & 0xF];
  }
}

bool append_from_hex(std::string& out, std::string_view text) {
  unsigned char* to = grow(out, text.size() / 2);
  for (size_t at = 0; at + 1 < text.size(); at += 2) {
    const int high = hex_digit(text[at]);
    const int low = hex_digit(text[at + 1]);
    if (high < 0 || low < 0) return false;
    *to++ = static_cast<unsigned char>(high << 4 | low);
  }
  return text.size() % 2 == 0;
}

std::string sha256(std::string_view bytes) {
  std::string digest;
  SHA256(as_bytes(bytes), bytes.size(), grow(digest, SHA256_DIGEST_LENGTH));
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest;
  WT_ASSERT(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), as_bytes(bytes), bytes.size(),
                 grow(digest, SHA256_DIGEST_LENGTH), nullptr) != nullptr);
  return digest;
}

std::string random_hex(size_t bytes) {
  std::string random;
  WT_ASSERT(RAND_bytes(grow(random, bytes), static_cast<int>(bytes)) == 1);
  std::string hex;
  append_hex(hex, random);
  return hex;
}

}  // namespace base
