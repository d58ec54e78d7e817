#include <gmock/gmock.h>

#include <random>

#include "base/bytes.h"
#include "base/crypto/crc32c.h"
#include "broker/log/admission.h"
#include "broker/log/epoch_history.h"
#include "broker/log/producers.h"
#include "tests/broker/batches.h"
#include "tests/support/expect.h"

namespace broker {
namespace {

using enum ErrorCode;
using testing::ElementsAre;

constexpr Compression kCodecs[] = {Compression::kGzip, Compression::kSnappy, Compression::kLz4, Compression::kZstd};

Answer<Batch> admit(const std::string& bytes, const controller::ConfigOverrides& overrides = {}) {
  return admit_batch(bytes, controller::TopicConfig::from(overrides), 5000);
}

/// The batch with its header changed and its CRC made to match.
std::string with(const std::string& bytes, const std::function<void(BatchHeader&)>& change) {
  Batch batch = Batch::parse(bytes).value();
  change(batch.header);
  return encode_batch(batch.header, batch.body);
}

TEST(Crc32c, GivesTheStandardCheckValueWholeOrInParts) {
  EXPECT_EQ(base::crc32c("123456789"), 0xE3069283);
  EXPECT_EQ(base::crc32c("6789", base::crc32c("12345")), 0xE3069283);
}

TEST(Compression, UnpacksWhatItPackedUpToTheLimit) {
  const std::string plain = std::string(300'000, 'a') + "end";
  for (const Compression codec : kCodecs) {
    const std::string packed = compress(codec, plain);
    EXPECT_LT(packed.size(), plain.size() / 10);
    EXPECT_TRUE(decompress(codec, packed, plain.size()) == plain);
    EXPECT_EQ(code_of(decompress(codec, packed, plain.size() - 1)), kMessageTooLarge);
    EXPECT_EQ(code_of(decompress(codec, packed.substr(0, packed.size() - 1), plain.size())), kCorruptMessage);
    EXPECT_EQ(code_of(decompress(codec, "", plain.size())), kCorruptMessage);
  }
}

TEST(Compression, UnpacksWhatIsTooLargeToGrowInto) {
  std::string plain(size_t{40} << 20, 'a');
  for (size_t at = 0; at < plain.size(); at += 1'000'003) plain[at] = 'b';
  for (const Compression codec : kCodecs) EXPECT_TRUE(decompress(codec, compress(codec, plain), plain.size()) == plain);
}

TEST(Compression, ReadsSnappyInJavasFraming) {
  std::string framed("\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16);
  for (const char* part : {"first ", "second"}) {
    const std::string block = compress(Compression::kSnappy, part);
    base::append_be(framed, static_cast<uint32_t>(block.size()));
    framed += block;
  }
  EXPECT_EQ(decompress(Compression::kSnappy, framed, 100).value(), "first second");
}

TEST(Admission, RefusesWhatIsNotOneSoundBatch) {
  const std::string good = batch_of({"k=1", "2"});
  ASSERT_TRUE(admit(good));
  const auto changed_at = [&](size_t position, char byte) { return std::string(good).replace(position, 1, 1, byte); };
  EXPECT_EQ(code_of(admit("")), kInvalidRecord);
  EXPECT_EQ(code_of(admit(good.substr(0, good.size() - 1))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(changed_at(good.size() - 2, 'x'))), kCorruptMessage);
  EXPECT_EQ(code_of(admit(changed_at(16, 1))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(changed_at(7, 5))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(good + good)), kInvalidRecord);
  EXPECT_EQ(code_of(admit(with(good, [](BatchHeader& h) { h.last_offset_delta = 7; }))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(with(good, [](BatchHeader& h) { h.last_offset_delta = h.record_count++; }))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(with(good, [](BatchHeader& h) { h.record_count = h.last_offset_delta--; }))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(with(good, [](BatchHeader& h) { h.attributes = 0x10; }))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(with(good, [](BatchHeader& h) { h.producer_id = 1; }))), kInvalidRecord);
  EXPECT_EQ(code_of(admit(with(good, [](BatchHeader& h) { h.attributes = 7; }))), kUnsupportedCompressionType);
}

TEST(Admission, AppliesTheTopicsSettings) {
  const std::string batch = batch_of({"k=1", "keyless"}, 1000, {.attributes = 3});
  EXPECT_TRUE(admit(batch, {{"max.message.bytes", std::to_string(batch.size())}}));
  EXPECT_EQ(code_of(admit(batch, {{"max.message.bytes", std::to_string(batch.size() - 1)}})), kMessageTooLarge);
  EXPECT_EQ(code_of(admit(batch, {{"cleanup.policy", "compact"}})), kInvalidRecord);
}

TEST(Admission, SetsTimestampsUnderAValidChecksum) {
  const auto timestamps = [](const Batch& admitted) {
    const auto header = admitted.header.encode();
    const std::string stored = std::string(header.begin(), header.end()).append(admitted.body);
    std::vector<int64_t> found{admitted.header.max_timestamp};
    EXPECT_TRUE(for_each_record(Batch::parse(stored).value(), [&](const Record& r) { found.push_back(r.timestamp); }));
    return found;
  };
  const std::string unset = with(batch_of({"a", "b"}, 1000), [](BatchHeader& h) { h.max_timestamp = -1; });
  EXPECT_THAT(timestamps(admit(unset).value()), ElementsAre(1001, 1000, 1001));
  EXPECT_THAT(timestamps(admit(unset, {{"message.timestamp.type", "LogAppendTime"}}).value()),
              ElementsAre(5000, 5000, 5000));
}

TEST(Admission, AdmitsMangledRecordsOnlyIfTheyStillRead) {
  std::mt19937_64 random(support::test_seed());
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::string good = batch_of({"k=1", "two", "k="}, 1000, {.attributes = static_cast<uint16_t>(round % 5)});
    Batch batch = Batch::parse(good).value();
    std::string body(batch.body);
    body[random() % body.size()] = static_cast<char>(random());
    batch.header.seal(body);
    const auto header = batch.header.encode();
    const std::string mangled = std::string(header.begin(), header.end()) + body;
    if (admit(mangled)) {
      ASSERT_EQ(lines_of(mangled).size(), 3);
    } else {
      ++refused;
    }
  }
  EXPECT_GT(refused, 2500);
}

class Sequences : public testing::Test {
 protected:
  static BatchHeader header(int32_t sequence, int32_t count = 2, int16_t epoch = 0) {
    return {.last_offset_delta = count - 1,
            .producer_id = 7,
            .producer_epoch = epoch,
            .base_sequence = sequence,
            .record_count = count};
  }

  /// "new", "retry of OFFSET", or the error's code.
  std::string offer(BatchHeader batch) {
    const auto earlier = producers.check(batch);
    if (!earlier) return std::to_string(static_cast<int>(earlier.error().code));
    if (*earlier) return fmt::format("retry of {}", (*earlier)->base_offset.value);
    batch.base_offset = std::exchange(end, end + batch.record_count);
    producers.appended(batch, 100);
    return "new";
  }

  Producers producers;
  Offset end;
};

TEST_F(Sequences, TellTheLastFiveRetriesAndRefuseGaps) {
  for (int sequence = 0; sequence < 12; sequence += 2) ASSERT_EQ(offer(header(sequence)), "new");
  EXPECT_EQ(offer(header(2)), "retry of 2");
  EXPECT_EQ(offer(header(10)), "retry of 10");
  EXPECT_EQ(offer(header(0)), "45");
  EXPECT_EQ(offer(header(10, 3)), "45");
  EXPECT_EQ(offer(header(13)), "45");
}

TEST_F(Sequences, StartAgainAtZeroInANewEpoch) {
  ASSERT_EQ(offer(header(0)), "new");
  EXPECT_EQ(offer(header(2, 2, 1)), "45");
  EXPECT_EQ(offer(header(0, 2, 1)), "new");
  EXPECT_EQ(offer(header(0, 2, 1)), "retry of 2");
  EXPECT_EQ(offer(header(2, 2, 0)), "47");
}

TEST_F(Sequences, WrapAndBeginAnywhereOnceForgotten) {
  EXPECT_EQ(offer(header(INT32_MAX)), "new");
  EXPECT_EQ(offer(header(1)), "new");
  producers.forget_idle_since(100, {});
  EXPECT_EQ(offer(header(50)), "45");
  producers.forget_idle_since(101, {});
  EXPECT_EQ(offer(header(50)), "new");
}

TEST(EpochHistory, FindsWhereEachEpochEnds) {
  using Boundary = EpochHistory::Boundary;
  EpochHistory history;
  history.begin(LeaderEpoch(1), Offset(0));
  history.begin(LeaderEpoch(1), Offset(5));
  history.begin(LeaderEpoch(4), Offset(10));
  const auto end_of = [&](int epoch) { return history.end_of(LeaderEpoch(epoch), Offset(25)); };
  EXPECT_EQ(end_of(0), (Boundary{LeaderEpoch(0), Offset(0)}));
  EXPECT_EQ(end_of(3), (Boundary{LeaderEpoch(1), Offset(10)}));
  EXPECT_EQ(end_of(4), (Boundary{LeaderEpoch(4), Offset(25)}));
  EXPECT_FALSE(end_of(5));
  EXPECT_EQ(history.epoch_at(Offset(9)), LeaderEpoch(1));
  EXPECT_EQ(history.epoch_at(Offset(10)), LeaderEpoch(4));
}

}  // namespace
}  // namespace broker
