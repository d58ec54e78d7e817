#include "stream/native/transaction_admin.h"

#include "base/text/command_text.h"
#include "broker/protocol/transaction_messages.h"
#include "stream/native/retry.h"

namespace stream::native {
namespace {

using TransactionState = OpenTransaction::State;

/// The leaders of its partitions coordinate the transactions.
constexpr std::string_view kCoordinatorsTopic = "__transaction_state";
/// For each broker, so that one which is silent leaves time for the others.
constexpr base::Seconds kSurveyTimeout{2};
constexpr base::Seconds kAbortTimeout{15};

const std::map<std::string, TransactionState> kOpenStates = {{"Ongoing", TransactionState::kOngoing},
                                                             {"PrepareCommit", TransactionState::kCommitting},
                                                             {"PrepareAbort", TransactionState::kAborting}};

using PartitionLeaders = std::map<TopicPartition, std::pair<broker::NodeId, broker::LeaderEpoch>>;

/// Of these topics, or else of all. Afterwards the engine knows where those brokers are.
Answer<PartitionLeaders> find_leaders(Engine& engine, const std::optional<std::string_view>& only,
                                      const Attempt& attempt) {
  broker::MetadataRequest request{.allow_auto_creation = false};
  if (only) request.topics = {{.name = std::string(*only)}};
  const auto reply = ask_any(engine, request, attempt);
  if (!reply) return std::unexpected(reply.error());
  const Answer<> refreshed = engine.await<void>(
      attempt.deadline, [&cluster = engine.cluster()](const auto& done) { cluster.refresh({}, done); });
  if (!refreshed) return std::unexpected(refreshed.error());
  PartitionLeaders leaders;
  for (const auto& topic : reply->topics) {
    for (const auto& partition : topic.partitions)
      leaders[{topic.name.value_or(""), partition.index}] = {partition.leader, partition.leader_epoch};
  }
  return leaders;
}

PartitionLeaders coordinators_among(PartitionLeaders leaders) {
  std::erase_if(leaders, [](const auto& entry) { return entry.first.topic != kCoordinatorsTopic; });
  return leaders;
}

/// One round of questions to the brokers, which goes on without those that do not answer.
class Survey {
 public:
  explicit Survey(Engine& engine) : engine_(engine) {}

  OpenWrites open_writes(const PartitionLeaders& leaders) {
    std::map<broker::NodeId, broker::DescribeProducersRequest> requests;
    for (const auto& [partition, leader] : leaders)
      partitions_in(requests[leader.first].topics, partition.topic).push_back(partition.partition);
    OpenWrites writes;
    for (const auto& [node, request] : requests) {
      const auto reply = ask(node, request);
      has_all_partitions &= reply.has_value();
      if (reply) add_writes(*reply, writes);
    }
    return writes;
  }

  std::vector<OpenTransaction> known_transactions(const PartitionLeaders& coordinators) {
    std::set<broker::NodeId> nodes;
    for (const auto& [partition, leader] : coordinators) nodes.insert(leader.first);
    std::vector<OpenTransaction> known;
    for (const broker::NodeId node : nodes) has_all_coordinators &= add_known(node, known);
    return known;
  }

  bool has_all_partitions = true;
  bool has_all_coordinators = true;

 private:
  template <typename Request>
  std::optional<Reply<Request>> ask(broker::NodeId node, const Request& request) {
    if (silent_.contains(node)) return std::nullopt;
    auto reply = ask_broker(engine_, node, request, {base::now() + kSurveyTimeout});
    if (reply) return *std::move(reply);
    silent_.insert(node);
    return std::nullopt;
  }

  void add_writes(const broker::DescribeProducersResponse& response, OpenWrites& writes) {
    for (const auto& [topic, partitions] : response.topics) {
      for (const auto& partition : partitions) {
        has_all_partitions &= partition.error == ErrorCode::kNone;
        for (const auto& producer : partition.producers) {
          if (producer.open_since == broker::kNoOffset) continue;
          writes[{producer.id, {topic, partition.index}}] = {static_cast<int16_t>(producer.epoch),
                                                             producer.open_since.value, producer.last_timestamp};
        }
      }
    }
  }

  /// False unless the broker has told of all that it coordinates.
  bool add_known(broker::NodeId node, std::vector<OpenTransaction>& known) {
    broker::ListTransactionsRequest listing;
    for (const auto& [name, state] : kOpenStates) listing.states.push_back(name);
    const auto listed = ask(node, listing);
    if (!listed || listed->error != ErrorCode::kNone) return false;
    broker::DescribeTransactionsRequest describing;
    for (const auto& transaction : listed->transactions)
      describing.transactional_ids.push_back(transaction.transactional_id);
    const auto described = ask(node, describing);
    if (!described) return false;
    bool is_whole = true;
    for (const auto& each : described->transactions) {
      is_whole &= each.error == ErrorCode::kNone;
      const auto state = kOpenStates.find(each.state);
      if (state == kOpenStates.end()) continue;
      OpenTransaction& transaction = known.emplace_back(each.transactional_id, state->second, each.producer.id,
                                                        each.producer.epoch, each.started_at_ms, each.timeout_ms);
      for (const auto& [topic, indexes] : each.topics) {
        for (const int32_t index : indexes) transaction.partitions[{topic, index}];
      }
    }
    return is_whole;
  }

  Engine& engine_;
  std::set<broker::NodeId> silent_ = {broker::kNoNode};
};

Answer<> write_abort_marker(Engine& engine, const OpenTransaction& transaction, const TopicPartition& partition,
                            const Attempt& attempt) {
  const Answer<PartitionLeaders> leaders = find_leaders(engine, partition.topic, attempt);
  if (!leaders) return std::unexpected(leaders.error());
  const auto leader = leaders->find(partition);
  if (leader == leaders->end()) return answer_of(ErrorCode::kUnknownTopicOrPartition);
  if (leader->second.first == broker::kNoNode) return answer_of(ErrorCode::kLeaderNotAvailable);
  // The broker checks a coordinator's epoch only to keep an old coordinator out, and writes the one that it knows.
  const broker::WriteTxnMarkersRequest request{{{.producer = {transaction.producer_id, transaction.producer_epoch},
                                                 .topics = {{partition.topic, {partition.partition}}},
                                                 .coordinator_epoch = INT32_MAX}}};
  const auto reply = ask_broker(engine, leader->second.first, request, attempt);
  if (!reply) return std::unexpected(reply.error());
  for (const auto& marker : reply->markers) {
    for (const auto& [topic, answers] : marker.topics) {
      if (!answers.empty()) return answer_of(answers.front().error);
    }
  }
  return answer_of(ErrorCode::kCorruptMessage);
}

}  // namespace

base::Result<TransactionAdmin::Listing> TransactionAdmin::list() const {
  WT_ASSIGN(PartitionLeaders leaders,
            result_of(with_retries(kSurveyTimeout,
                                   [&](const Attempt& attempt) { return find_leaders(*engine_, {}, attempt); }),
                      "list transactions"));
  const PartitionLeaders coordinators = coordinators_among(leaders);
  // The first transaction creates that topic.
  if (coordinators.empty()) return Listing();

  Survey survey(*engine_);
  OpenWrites writes = survey.open_writes(leaders);
  std::vector<OpenTransaction> transactions = survey.known_transactions(coordinators);
  writes = claim_writes(transactions, std::move(writes));
  if (!writes.empty()) {
    // Ids that move to another broker in the meantime can be missed at both.
    survey.has_all_coordinators &=
        find_leaders(*engine_, kCoordinatorsTopic, {base::now() + kSurveyTimeout}) == coordinators;
    PartitionLeaders doubtful;
    for (const auto& [key, write] : writes) doubtful.insert(leaders.extract(key.second));
    const TransactionState state =
        survey.has_all_coordinators ? TransactionState::kHanging : TransactionState::kUnknown;
    std::ranges::move(stray_transactions(writes, survey.open_writes(doubtful), state),
                      std::back_inserter(transactions));
  }
  std::ranges::sort(transactions, {},
                    [](const OpenTransaction& each) { return std::pair(each.started_at_ms, each.producer_id); });
  return Listing{std::move(transactions), !survey.has_all_partitions || !survey.has_all_coordinators};
}

base::Result<> TransactionAdmin::abort(const OpenTransaction& transaction) const {
  std::vector<TopicPartition> partitions;
  partitions.reserve(transaction.partitions.size());
  for (const auto& [partition, first_offset] : transaction.partitions) partitions.push_back(partition);
  // A leader passes the abort to the transaction's coordinator, which ends it everywhere. Without a coordinator, each
  // partition must be told.
  std::ranges::partition(partitions, [&](const auto& each) { return transaction.partitions.at(each).has_value(); });
  const bool is_hanging =
      transaction.state == TransactionState::kHanging || transaction.state == TransactionState::kUnknown;
  if (!is_hanging && !partitions.empty()) partitions.resize(1);
  bool has_aborted = false;
  bool has_other_epoch = false;
  for (const TopicPartition& partition : partitions) {
    const Answer<> aborted = with_retries(kAbortTimeout, [&](const Attempt& attempt) {
      return write_abort_marker(*engine_, transaction, partition, attempt);
    });
    const ErrorCode code = broker::code_of(aborted);
    has_other_epoch |= code == ErrorCode::kInvalidProducerEpoch;
    if (code == ErrorCode::kInvalidTxnState || code == ErrorCode::kInvalidProducerEpoch) continue;
    if (code == ErrorCode::kCoordinatorNotAvailable) {
      return base::transient("cannot abort the transaction: a coordinator that may know it does not answer")
          .fix("start the brokers that `{}` shows to be down, and try again", base::waltide_command("cluster status"));
    }
    WT_TRY(result_of(aborted, "abort the transaction"));
    has_aborted = true;
  }
  if (has_aborted && has_other_epoch) {
    return base::fail("it is aborted, but the producer has another transaction open in some of its partitions")
        .fix("abort that too, if `{}` shows it hanging", base::waltide_command("transaction list"));
  }
  if (has_aborted) return {};
  if (partitions.empty())
    return base::fail("the transaction's topics have been deleted, so it holds nobody back").fix("let it time out");
  return base::fail("the transaction has ended meanwhile, and may have committed")
      .fix("`{}` shows what is open now", base::waltide_command("transaction list"));
}

}  // namespace stream::native
