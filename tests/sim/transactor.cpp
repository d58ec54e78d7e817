#include "tests/sim/transactor.h"

#include "base/text/text.h"
#include "broker/protocol/aborted_batches.h"

namespace sim {
namespace {

using namespace broker;
using enum ErrorCode;

constexpr int16_t kOldProduceVersion = 11;
/// Of EndTxn and TxnOffsetCommit.
constexpr int16_t kOldVersion = 4;
/// How often a request is held up on its way, so that its sender goes on without it, and for how long at most.
constexpr double kLateChance = 0.04;
constexpr base::Millis kLatest{500};

std::optional<ErrorCode> outcome_of(const auto* response) {
  if (response == nullptr) return std::nullopt;
  if constexpr (requires { response->topics; }) {
    return response->topics.at(0).partitions.at(0).error;
  } else {
    return response->error;
  }
}

/// Whether a client takes the error to mean that the request has had no effect, and never will.
bool is_final(std::optional<ErrorCode> error) {
  return error == kProducerFenced || error == kInvalidProducerEpoch || error == kInvalidTxnState ||
         error == kTransactionAbortable || error == kInvalidProducerIdMapping || error == kOutOfOrderSequenceNumber;
}

}  // namespace

std::string place_of(const TopicPartition& partition) {
  return fmt::format("{}/{}", partition.topic, partition.partition);
}

std::vector<int64_t> committed_serials(const FetchResponse::Partition& answer, int64_t& position) {
  std::vector<int64_t> serials;
  AbortedBatches aborted(answer);
  for (std::string_view rest = answer.records.bytes; !rest.empty();) {
    const std::optional<Batch> batch = Batch::parse(rest);
    if (!batch) throw Violation("a reader was given a damaged batch");
    const BatchHeader& header = batch->header;
    if (!aborted.includes(header) && header.is_transactional() && !header.is_control()) {
      std::ignore = for_each_record(*batch, [&](const Record& record) {
        serials.push_back(base::parse_number<int64_t>(record.value.value()).value());
      });
    }
    position = header.next_offset().value;
    rest.remove_prefix(header.total_bytes());
  }
  return serials;
}

Transactor::Transactor(Cluster& cluster, TransactionHistory& history, int64_t writer, bool raises_epoch)
    : Client(cluster),
      history_(history),
      writer_(writer),
      raises_epoch_(raises_epoch),
      name_(fmt::format("job{}-{}", writer, world_.between(0, 99))),
      timeout_ms_(static_cast<int32_t>(world_.between(800, 6000))) {
  start();
}

std::vector<int64_t> Transactor::last_offset() const {
  return last_offset_ < 0 ? std::vector<int64_t>() : std::vector{last_offset_};
}

void Transactor::start() {
  ++running_;
  init(std::make_shared<Instance>());
}

void Transactor::exit() {
  if (running_ > 1) return void(--running_);
  back_off([this] { init(std::make_shared<Instance>()); });
}

void Transactor::find_coordinator(KeyType type, const std::function<void(NodeId)>& found) {
  if (const auto known = coordinators_.find(type); known != coordinators_.end()) return found(known->second);
  call(any_broker(), FindCoordinatorRequest{name_, type}, [this, type, found](const FindCoordinatorResponse* response) {
    if (outcome_of(response) != kNone) return back_off([this, type, found] { find_coordinator(type, found); });
    found(coordinators_[type] = response->node_id);
  });
}

void Transactor::init(const Process& process) {
  find_coordinator(KeyType::kTransaction, [this, process](NodeId coordinator) {
    call(coordinator, InitProducerIdRequest{name_, timeout_ms_, process->producer.id, process->producer.epoch},
         [this, process](const InitProducerIdResponse* response) {
           if (is_final(outcome_of(response))) return exit();
           if (outcome_of(response) != kNone) {
             coordinators_.clear();
             return back_off([this, process] { init(process); });
           }
           *process = {{response->producer_id, response->producer_epoch}};
           read_offset(process);
         });
  });
}

void Transactor::read_offset(const Process& process) {
  OffsetFetchRequest request{name_};
  request.topics.emplace().push_back({"ledger", {0}});
  request.require_stable = true;
  find_coordinator(KeyType::kGroup, [this, process, request](NodeId coordinator) {
    const auto answered = [this, process, is_last = stopped,
                           at_least = history_.last_acknowledged(writer_, name_)](const OffsetFetchResponse* response) {
      if (outcome_of(response) != kNone) {
        coordinators_.clear();
        return back_off([this, process] { read_offset(process); });
      }
      const int64_t offset = response->topics[0].partitions[0].offset.value;
      history_.seen_latest("the group", offset, at_least);
      last_offset_ = std::max(last_offset_, offset);
      is_last ? void(--running_) : begin(process);
    };
    call(coordinator, request, answered, 7);
  });
}

void Transactor::begin(const Process& process) {
  if (stopped) return read_offset(process);
  std::vector<std::optional<TopicPartition>> parts;
  std::set<std::string> places;
  while (parts.empty()) {
    for (const TopicPartition& partition : kTransactionPartitions) {
      if (world_.chance(0.7)) parts.emplace_back(partition);
    }
    if (world_.chance(0.5)) parts.emplace_back();
  }
  for (const auto& part : parts) places.insert(part ? place_of(*part) : name_);
  process->serial = history_.begin(writer_, std::move(places));
  process->unfinished = parts.size();
  process->failed = false;
  for (const auto& part : parts) add(process, part);
  if (running_ == 1 && world_.chance(0.05)) start();
}

void Transactor::add(const Process& process, const std::optional<TopicPartition>& partition) {
  Task next = [this, process] { commit_offset(process); };
  if (partition) next = [this, process, to = *partition] { write(process, to, process->sequences[place_of(to)]++); };
  if (raises_epoch_) return next();
  const auto answered = [this, process, partition, next](const auto* response) {
    finish_part(process, outcome_of(response), [this, process, partition] { add(process, partition); }, next);
  };
  find_coordinator(KeyType::kTransaction, [this, process, partition, answered](NodeId coordinator) {
    if (!partition) return call(coordinator, AddOffsetsToTxnRequest{name_, process->producer, name_}, answered);
    AddPartitionsToTxnRequest request{name_, process->producer};
    request.topics.push_back({partition->topic, {partition->partition}});
    call(coordinator, request, answered);
  });
}

void Transactor::write(const Process& process, const TopicPartition& partition, int32_t sequence) {
  const auto send = [this, process, partition, sequence](NodeId leader) {
    leaders_[partition] = leader;
    BatchBuilder builder;
    builder.add(name_, std::to_string(process->serial), cluster_.machines.front().broker.unix_ms());
    const std::string batch = builder.build({.attributes = BatchHeader::kTransactionalBit,
                                             .producer_id = process->producer.id,
                                             .producer_epoch = process->producer.epoch,
                                             .base_sequence = sequence});
    const auto produce = [this, leader, partition, batch](std::function<void(const ProduceResponse*)> done) {
      call(leader,
           ProduceRequest{.transactional_id = name_, .topics = {{partition.topic, {{partition.partition, {batch}}}}}},
           std::move(done), raises_epoch_ ? ProduceRequest::kApi.max_version : kOldProduceVersion);
    };
    const Task retry = [this, process, partition, sequence] { write(process, partition, sequence); };
    if (!world_.chance(kLateChance)) {
      return produce([this, process, retry](const ProduceResponse* response) {
        finish_part(process, outcome_of(response), retry);
      });
    }
    world_.after(world_.between(Micros(0), kLatest), [produce] { produce([](const ProduceResponse*) {}); });
    finish_part(process, std::nullopt, retry);
  };
  const auto known = leaders_.find(partition);
  known == leaders_.end() ? find_leader(partition, send) : send(known->second);
}

void Transactor::commit_offset(const Process& process) {
  find_coordinator(KeyType::kGroup, [this, process](NodeId coordinator) {
    call(
        coordinator,
        TxnOffsetCommitRequest{name_, name_, process->producer, {}, {{"ledger", {{0, Offset(process->serial)}}}}},
        [this, process](const TxnOffsetCommitRequest::Response* response) {
          finish_part(process, outcome_of(response), [this, process] { commit_offset(process); });
        },
        raises_epoch_ ? TxnOffsetCommitRequest::kApi.max_version : kOldVersion);
  });
}

void Transactor::finish_part(const Process& process, std::optional<ErrorCode> error, Task retry, const Task& next) {
  if (error == kNone && next) return next();
  if (error != kNone) {
    coordinators_.clear();
    leaders_.clear();
    process->in_doubt = true;
    if (!is_final(error) && world_.chance(0.6)) return back_off(std::move(retry));
    process->failed = true;
  }
  if (--process->unfinished > 0) return;
  const Micros longest = world_.chance(0.03) ? base::Millis(2 * timeout_ms_) : base::Millis(150);
  world_.after(world_.between(Micros(0), longest),
               [this, process] { end(process, !process->failed && world_.chance(0.7), true); });
}

void Transactor::end(const Process& process, bool commits, bool is_first_try) {
  const auto answered = [this, process, commits, is_first_try](const EndTxnResponse* response) {
    if (is_final(outcome_of(response))) {
      if (commits && is_first_try) history_.commit_refused(process->serial);
      return exit();
    }
    if (outcome_of(response) != kNone) {
      coordinators_.clear();
      process->in_doubt = true;
      return back_off([this, process, commits] { end(process, commits, false); });
    }
    if (commits) history_.commit_acknowledged(process->serial);
    commits_ += commits ? 1 : 0;
    if (raises_epoch_ && world_.chance(4 * kLateChance)) {
      find_coordinator(
          KeyType::kTransaction, [this, again = EndTxnRequest{name_, process->producer, commits}](NodeId coordinator) {
            world_.after(world_.between(Micros(0), kLatest),
                         [this, coordinator, again] { call(coordinator, again, [](const EndTxnResponse*) {}); });
          });
    }
    if (raises_epoch_) *process = {response->producer};
    // Asking anew is how a client comes upon a broker that has been deposed.
    if (world_.chance(0.2)) coordinators_.clear();
    world_.after(world_.chance(0.5) ? Micros(0) : world_.between(Micros(0), base::Millis(900)), [this, process] {
      if (process->in_doubt) return init(process);
      world_.chance(0.2) ? read_offset(process) : begin(process);
    });
  };
  find_coordinator(KeyType::kTransaction, [this, process, commits, answered](NodeId coordinator) {
    if (commits) history_.commit_sent(process->serial);
    call(coordinator, EndTxnRequest{name_, process->producer, commits}, answered,
         raises_epoch_ ? EndTxnRequest::kApi.max_version : kOldVersion);
  });
}

CommittedReader::CommittedReader(Cluster& cluster, TopicPartition partition, TransactionHistory& history)
    : Client(cluster), partition_(std::move(partition)), history_(history) {
  reconnect();
}

void CommittedReader::reconnect() {
  back_off([this] { find_leader(partition_, [this](NodeId leader) { fetch(leader); }); });
}

void CommittedReader::fetch(NodeId leader) {
  const FetchRequest::Partition asked{
      .index = partition_.partition, .fetch_offset = Offset(position_), .max_bytes = 1 << 10};
  call(leader,
       FetchRequest{.max_wait_ms = 900,
                    .min_bytes = 1,
                    .isolation_level = Isolation::kReadCommitted,
                    .topics = {{partition_.topic, {asked}}}},
       [this, leader](const FetchResponse* response) {
         if (outcome_of(response) != kNone || response->topics[0].partitions[0].records.bytes.empty())
           return reconnect();
         for (const int64_t serial : committed_serials(response->topics[0].partitions[0], position_)) {
           history_.seen("a reader", serial);
           serials_.push_back(serial);
         }
         world_.after(world_.between(Micros(0), base::Millis(400)), [this, leader] { fetch(leader); });
       });
}

}  // namespace sim
