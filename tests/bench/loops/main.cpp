// Google Benchmark cases for the loops that every row passes through, on a row of the bulk workload.

#include <benchmark/benchmark.h>

#include "base/bytes.h"
#include "base/crypto/crc32c.h"
#include "base/text/json.h"
#include "broker/log/admission.h"
#include "connectors/postgres/wal/pgoutput.h"
#include "connectors/row_store/row_versions.h"
#include "rules/rule.h"
#include "schemas/copy_text.h"
#include "schemas/formats/waltide/event_decoder.h"
#include "schemas/formats/waltide/event_encoder.h"
#include "tests/support/expect.h"

namespace {

using schemas::Cell;
using support::must;

constexpr std::array kRow = {Cell::of("123456"),
                             Cell::of("23456"),
                             Cell::of("new"),
                             Cell::of("234.56"),
                             Cell::of("e10adc3949ba59abbe56e057f20f883e0f2fd6b2a0b6c1b9d5c3c4a1e8f7d6c5"),
                             Cell::of("2026-01-02 03:04:05.678901+00")};

schemas::TableSchema orders() {
  using enum schemas::ValueKind;
  return {.name = {"public", "orders"},
          .version = 1,
          .columns = {{"id", "bigint", kInteger},
                      {"customer_id", "integer", kInteger},
                      {"status", "text", kText},
                      {"total", "numeric(12,2)", kNumeric},
                      {"note", "text", kText},
                      {"created_at", "timestamp with time zone", kTimestampTz}},
          .key = {0}};
}

std::string event_text() {
  const schemas::TableSchema table = orders();
  std::string text;
  schemas::EventEncoder(table, "shop", "shop").append_event(text, {.after = kRow}, 0);
  return text;
}

/// Times `step`, which gives the bytes that it has dealt with.
void repeat(benchmark::State& state, const auto& step) {
  int64_t bytes = 0;
  while (state.KeepRunning()) {
    bytes += static_cast<int64_t>(step());
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(bytes);
}

void parse_pgoutput(benchmark::State& state) {
  std::string message = "I";
  base::append_be(message, uint32_t{1});
  message += 'N';
  base::append_be(message, uint16_t{kRow.size()});
  for (const Cell& cell : kRow) {
    message += 't';
    base::append_be(message, static_cast<uint32_t>(cell.text.size()));
    message += cell.text;
  }
  connectors::postgres::PgOutputParser parser;
  repeat(state, [&] {
    must(parser.parse(message));
    return message.size();
  });
}

void encode_event(benchmark::State& state) {
  const schemas::TableSchema table = orders();
  schemas::EventEncoder encoder(table, "shop", "shop");
  std::string text;
  repeat(state, [&] {
    text.clear();
    encoder.append_event(text, {.after = kRow}, 0);
    return text.size();
  });
}

void escape_text(benchmark::State& state) {
  std::string value(static_cast<size_t>(state.range(0)), 'x');
  value.back() = '"';
  std::string text;
  repeat(state, [&] {
    text.clear();
    base::append_json_string(text, value);
    return value.size();
  });
}

void add_row_version(benchmark::State& state) {
  std::string value;
  repeat(state, [&] {
    value.clear();
    connectors::add_version(value, {}, {}, 1, kRow, {});
    return value.size();
  });
}

std::string batch_of_events() {
  const std::string text = event_text();
  broker::BatchBuilder builder;
  for (int count = 0; count < 1000; ++count) builder.add(R"({"id":123456})", text, 0);
  return builder.build({});
}

void checksum_batch(benchmark::State& state) {
  const std::string batch = batch_of_events();
  repeat(state, [&] {
    benchmark::DoNotOptimize(base::crc32c(batch));
    return batch.size();
  });
}

void admit_batch(benchmark::State& state) {
  const std::string batch = batch_of_events();
  const auto config = controller::TopicConfig::from({});
  repeat(state, [&] { return broker::admit_batch(batch, config, 0).value().header.total_bytes(); });
}

void decode_event(benchmark::State& state) {
  const schemas::TableSchema table = orders();
  const std::string text = event_text();
  schemas::EventDecoder decoder;
  base::Arena arena;
  repeat(state, [&] {
    arena.clear();
    must(decoder.decode(text, table, arena));
    return text.size();
  });
}

void test_rule(benchmark::State& state) {
  const auto rule = must(must(rules::Rule::parse("status = 'new' and total > 100")).bind(orders()));
  while (state.KeepRunning()) benchmark::DoNotOptimize(rule.test({.after = kRow}).matches);
}

void write_copy_line(benchmark::State& state) {
  std::string line;
  repeat(state, [&] {
    line.clear();
    schemas::append_copy_line(line, kRow);
    return line.size();
  });
}

BENCHMARK(parse_pgoutput);
BENCHMARK(encode_event);
BENCHMARK(escape_text)->Arg(64)->Arg(4096);
BENCHMARK(add_row_version);
BENCHMARK(checksum_batch);
BENCHMARK(admit_batch);
BENCHMARK(decode_event);
BENCHMARK(test_rule);
BENCHMARK(write_copy_line);

}  // namespace

BENCHMARK_MAIN();
