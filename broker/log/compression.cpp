#include "broker/log/compression.h"

#define ZLIB_CONST
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>
#include <span>
#include <utility>

#include "base/assert.h"
#include "base/bytes.h"

namespace broker {
namespace {

constexpr int kGzipWindowBits = 15 + 16;
constexpr std::string_view kXerialMagic{"\x82SNAPPY\0", 8};
constexpr size_t kXerialHeaderBytes = 16;
constexpr size_t kGrowthLimitBytes = 16 << 20;
constexpr size_t kUsualExpansion = 8;

std::unexpected<ApiError> damaged() {
  return reject(ErrorCode::kCorruptMessage, "The batch's compressed records cannot be unpacked.");
}

std::unexpected<ApiError> too_large(size_t max_bytes) {
  return reject(ErrorCode::kMessageTooLarge,
                "The batch unpacks to more than {} bytes. Send smaller batches, or raise max.message.bytes.",
                max_bytes);
}

/// resize(), without the cost of setting the new bytes.
void extend(std::string& bytes, size_t size) {
  bytes.resize_and_overwrite(size, [size](char*, size_t) { return size; });
}

/// What one call to a streaming decoder did.
struct Step {
  size_t read = 0;
  size_t written = 0;
  bool frame_ended = false;
  bool failed = false;
};

/// The output grows with what really comes out, never with what a header claims. Growing a very large one would keep
/// the thread busy for seconds, so that is only measured at first, and then decoded again into its exact size.
Answer<std::string> stream(std::string_view packed, size_t max_bytes, const auto& decode) {
  std::string plain;
  extend(plain, std::min({max_bytes + 1, kUsualExpansion * packed.size() + 1024, packed.size() + kGrowthLimitBytes}));
  for (;;) {
    size_t filled = 0;
    size_t total = 0;
    for (std::string_view rest = packed;;) {
      if (filled == plain.size()) filled < kGrowthLimitBytes ? extend(plain, 2 * filled) : void(filled = 0);
      const Step step = decode(rest, std::span(plain).subspan(filled));
      if (step.failed || (step.read == 0 && step.written == 0 && !step.frame_ended)) return damaged();
      rest.remove_prefix(step.read);
      filled += step.written;
      total += step.written;
      if (total > max_bytes) return too_large(max_bytes);
      if (step.frame_ended && rest.empty()) break;
    }
    if (filled == total) {
      plain.resize(filled);
      return plain;
    }
    plain.clear();
    extend(plain, total + 1);
  }
}

void point(z_stream& state, std::string_view in, std::span<char> out) {
  state.next_in = reinterpret_cast<const Bytef*>(in.data());
  state.avail_in = static_cast<uInt>(in.size());
  state.next_out = reinterpret_cast<Bytef*>(out.data());
  state.avail_out = static_cast<uInt>(out.size());
}

Answer<std::string> unpack_gzip(std::string_view packed, size_t max_bytes) {
  z_stream state{};
  WT_ASSERT(inflateInit2(&state, kGzipWindowBits) == Z_OK);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&state, inflateEnd);
  return stream(packed, max_bytes, [&](std::string_view in, std::span<char> out) {
    point(state, in, out);
    const int code = inflate(&state, Z_NO_FLUSH);
    const Step step{in.size() - state.avail_in, out.size() - state.avail_out, code == Z_STREAM_END,
                    code != Z_OK && code != Z_STREAM_END};
    if (step.frame_ended) inflateReset(&state);
    return step;
  });
}

Answer<std::string> unpack_lz4(std::string_view packed, size_t max_bytes) {
  LZ4F_dctx* state = nullptr;
  WT_ASSERT(LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)) == 0);
  const std::unique_ptr<LZ4F_dctx, LZ4F_errorCode_t (*)(LZ4F_dctx*)> owner(state, LZ4F_freeDecompressionContext);
  return stream(packed, max_bytes, [&](std::string_view in, std::span<char> out) {
    Step step{in.size(), out.size()};
    const size_t code = LZ4F_decompress(state, out.data(), &step.written, in.data(), &step.read, nullptr);
    return Step{step.read, step.written, code == 0, LZ4F_isError(code) != 0};
  });
}

Answer<std::string> unpack_zstd(std::string_view packed, size_t max_bytes) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> state(ZSTD_createDCtx(), ZSTD_freeDCtx);
  return stream(packed, max_bytes, [&](std::string_view in, std::span<char> out) {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    const size_t code = ZSTD_decompressStream(state.get(), &output, &input);
    return Step{input.pos, output.pos, code == 0, ZSTD_isError(code) != 0};
  });
}

/// librdkafka sends one raw block, and Java a header and then blocks with their sizes.
Answer<std::string> unpack_snappy(std::string_view packed, size_t max_bytes) {
  constexpr size_t kMaxExpansion = 32;  // Three bytes of snappy yield at most 64.
  const bool framed = packed.starts_with(kXerialMagic);
  base::ByteReader in(packed);
  if (framed) in.take(kXerialHeaderBytes);
  std::string plain;
  do {
    const std::string_view block = in.take(framed ? in.read<uint32_t>() : packed.size());
    size_t size = 0;
    if (!snappy::GetUncompressedLength(block.data(), block.size(), &size) || size > block.size() * kMaxExpansion) {
      return damaged();
    }
    const size_t filled = plain.size();
    if (filled + size > max_bytes) return too_large(max_bytes);
    plain.resize(filled + size);
    if (!snappy::RawUncompress(block.data(), block.size(), plain.data() + filled)) return damaged();
  } while (!in.rest().empty());
  return plain;
}

std::string pack_gzip(std::string_view plain) {
  constexpr int kMemoryLevel = 8;
  z_stream state{};
  WT_ASSERT(deflateInit2(&state, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits, kMemoryLevel,
                         Z_DEFAULT_STRATEGY) == Z_OK);
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&state, deflateEnd);
  std::string packed(deflateBound(&state, plain.size()), '\0');
  point(state, plain, packed);
  WT_ASSERT(deflate(&state, Z_FINISH) == Z_STREAM_END);
  packed.resize(state.total_out);
  return packed;
}

std::string pack_lz4(std::string_view plain) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;  // The only mode that Java's client reads.
  preferences.compressionLevel = -4;  // On events, a quarter faster than the default, for 4% more bytes.
  std::string packed;
  extend(packed, LZ4F_compressFrameBound(plain.size(), &preferences));
  const size_t size = LZ4F_compressFrame(packed.data(), packed.size(), plain.data(), plain.size(), &preferences);
  WT_ASSERT(LZ4F_isError(size) == 0);
  packed.resize(size);
  return packed;
}

std::string pack_zstd(std::string_view plain) {
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), ZSTD_CLEVEL_DEFAULT);
  WT_ASSERT(ZSTD_isError(size) == 0);
  packed.resize(size);
  return packed;
}

std::string pack_snappy(std::string_view plain) {
  std::string packed;
  snappy::Compress(plain.data(), plain.size(), &packed);
  return packed;
}

}  // namespace

Answer<std::string> decompress(Compression codec, std::string_view packed, size_t max_bytes) {
  switch (codec) {
    case Compression::kNone:
      return std::string(packed);
    case Compression::kGzip:
      return unpack_gzip(packed, max_bytes);
    case Compression::kSnappy:
      return unpack_snappy(packed, max_bytes);
    case Compression::kLz4:
      return unpack_lz4(packed, max_bytes);
    case Compression::kZstd:
      return unpack_zstd(packed, max_bytes);
  }
  return reject(ErrorCode::kUnsupportedCompressionType,
                "Compression type {} is unknown. Use none, gzip, snappy, lz4 or zstd.", std::to_underlying(codec));
}

std::string compress(Compression codec, std::string_view plain) {
  switch (codec) {
    case Compression::kGzip:
      return pack_gzip(plain);
    case Compression::kSnappy:
      return pack_snappy(plain);
    case Compression::kLz4:
      return pack_lz4(plain);
    case Compression::kZstd:
      return pack_zstd(plain);
    case Compression::kNone:
      break;
  }
  return std::string(plain);
}

}  // namespace broker
