#pragma once

#include "broker/protocol/admin_messages.h"
#include "broker/protocol/cluster_messages.h"
#include "broker/protocol/consumer_group_messages.h"
#include "broker/protocol/operator_messages.h"
#include "broker/protocol/quota_messages.h"
#include "broker/protocol/record_messages.h"
#include "broker/protocol/security_messages.h"
#include "broker/protocol/transaction_messages.h"

namespace broker {

/// Calls `visit` with an empty request of each API, and of each shape of OffsetFetch.
void for_each_request(const auto& visit) {
  std::apply(
      [&](auto&&... requests) { (visit(requests), ...); },
      std::tuple<ProduceRequest, FetchRequest, ListOffsetsRequest, MetadataRequest, OffsetCommitRequest,
                 OffsetFetchRequest, FindCoordinatorRequest, JoinGroupRequest, HeartbeatRequest, LeaveGroupRequest,
                 SyncGroupRequest, DescribeGroupsRequest, ListGroupsRequest, ApiVersionsRequest, CreateTopicsRequest,
                 DeleteTopicsRequest, DeleteRecordsRequest, InitProducerIdRequest, OffsetForLeaderEpochRequest,
                 DescribeAclsRequest, DescribeConfigsRequest, AlterConfigsRequest, DescribeLogDirsRequest,
                 CreatePartitionsRequest, DeleteGroupsRequest, ElectLeadersRequest, IncrementalAlterConfigsRequest,
                 AlterPartitionReassignmentsRequest, ListPartitionReassignmentsRequest, OffsetDeleteRequest,
                 DescribeQuorumRequest, DescribeClusterRequest, AddPartitionsToTxnRequest, AddOffsetsToTxnRequest,
                 EndTxnRequest, WriteTxnMarkersRequest, TxnOffsetCommitRequest, DescribeProducersRequest,
                 DescribeTransactionsRequest, ListTransactionsRequest, SaslHandshakeRequest, SaslAuthenticateRequest,
                 CreateAclsRequest, DeleteAclsRequest, DescribeUserScramCredentialsRequest,
                 AlterUserScramCredentialsRequest, DescribeClientQuotasRequest, AlterClientQuotasRequest,
                 BatchedOffsetFetchRequest, ConsumerGroupHeartbeatRequest, ConsumerGroupDescribeRequest>());
}

}  // namespace broker
