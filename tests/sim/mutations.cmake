# Shows that the simulator and its scripted scenarios can fail. A mutant is a program that is built from `main`, with one
# rule broken in a copy of one source file. docs/internals/testing.md lists them.
function(mutant name main file rule broken)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} source)
  string(FIND "${source}" "${rule}" at)
  if(at EQUAL -1)
    message(FATAL_ERROR "The mutation ${name} looks for `${rule}`, which ${file} no longer has.")
  endif()
  string(REPLACE "${rule}" "${broken}" source "${source}")
  set(copies ${CMAKE_CURRENT_BINARY_DIR}/mutants/${name})
  file(CONFIGURE OUTPUT ${copies}/${file} CONTENT "@source@" @ONLY)
  get_property(unit GLOBAL PROPERTY unit_of_${file})
  if(NOT unit)
    set(unit ${copies}/${file})
  endif()
  # The linker takes from a library only the units that it still needs, so this one stands in for the original.
  add_executable(mutant_${name} ${unit})
  target_include_directories(mutant_${name} BEFORE PRIVATE ${copies})
  target_link_libraries(mutant_${name} PRIVATE ${main})
  waltide_precompile(mutant_${name} base)
  set_target_properties(mutant_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Passes only if some seed is caught with the given words.
function(mutation name file rule broken caught)
  mutant(${name} simulate_main ${file} "${rule}" "${broken}")
  add_test(NAME Mutation.${name} COMMAND mutant_${name} --expect "${caught}" 1-3000)
  set_tests_properties(Mutation.${name} PROPERTIES LABELS mutation TIMEOUT 300)
endfunction()

# Passes only if the scenario fails or crashes.
function(scripted_mutation name file rule broken scenario)
  mutant(${name} scripted ${file} "${rule}" "${broken}")
  add_test(NAME Mutation.${name} COMMAND sh -c "! $<TARGET_FILE:mutant_${name}> --gtest_filter=Scripted.${scenario}")
  set_tests_properties(Mutation.${name} PROPERTIES LABELS mutation TIMEOUT 300)
endfunction()

mutation(SkipTheSync broker/log/flush.cpp
         "WT_TRY(tail.file->sync());" "std::ignore = tail;" "two values at one offset")
mutation(CommitAnOldTermsEntry controller/raft/replication.cpp
         " && log_.term_at(on_majority) == term()" "" "a committed entry")
mutation(VoteTwiceInATerm controller/raft/election.cpp
         "hard_state_.voted_for.value_or(message.from) == message.from" "true" "two leaders in one term")
mutation(TruncateToTheWatermark broker/replication/partition.cpp
         "leaders_high_watermark_ = high_watermark_;"
         "if (fetch_position() && high_watermark_ < log_.end_offset()) pending_truncation_ = {high_watermark_};" "be lost")
mutation(KeepADivergedTail broker/replication/leading.cpp
         "if (knows_no_epoch) return false;" "if (position.end <= log_.end_offset()) return false;"
         "two values at one offset")
mutation(CommitBelowTheMinimum broker/replication/leading.cpp
         "if (!leads() || !can_commit()) return;" "if (!leads()) return;" "be lost")
mutation(ConfirmBeforeTheSync broker/replication/following.cpp
         "log_.last_epoch(), log_.durable_offset()}" "log_.last_epoch(), log_.end_offset()}" "be lost")
mutation(TrustAWipedDisk controller/metadata/failover.cpp
         "known->folder_id != broker.folder_id" "false" "be lost")
mutation(TrustATornLog broker/replication/found_logs.cpp
         "} else if (found.torn) {" "} else if (false) {" "be lost")
mutation(ForgetProducersOnFollowers broker/log/copying.cpp
         "WT_TRY(write(*batch, now_ms));" "{ WT_TRY(write(*batch, now_ms)); state_.producers = {}; }"
         "a record is repeated")
mutation(LoadGroupsTooSoon broker/groups/coordinator.cpp
         "!partition->has_current_watermark()" "!partition->leads()" "a committed offset is not kept")
mutation(TakeALateWrite broker/transactions/participant.cpp
         "if (is_admitted(partition, writer.producer))" "if (!writer.adds_partitions || is_admitted(partition, writer.producer))"
         "a transaction hangs")
mutation(MarkBeforeTheDecisionIsCommitted broker/transactions/ending.cpp
         "partition->high_watermark() < activity.stored_until" "false" "a transaction is torn")
mutation(LoadTransactionsTooSoon broker/transactions/loading.cpp
         "!partition->has_current_watermark()" "false" "a commit is lost")
mutation(KeepTransactionsThroughATruncation broker/log/copying.cpp
         "state_.transactions.truncate(durable_offset_);" "" "a transaction")
mutation(KeepTheEpochAtAnEnd broker/transactions/transaction.cpp
         "raise_epoch(Cause::kEnd);" "" "an aborted read")
mutation(LetAnAbortedRecordHideOthers broker/log/compaction.cpp
         " && !is_aborted(batch.header)" "" "lacks transaction")

scripted_mutation(CountAVoterThatWasNeverHeard controller/raft/membership.cpp
                  "followers_.at(member).has_answered && " "" AFounderThatWasNeverHeardIsNoPartOfAMajority)
scripted_mutation(RefuseASequenceUnconfirmed broker/handlers/produce.cpp
                  "answer.error != kOutOfOrderSequenceNumber" "true" ADeposedLeaderDoesNotCallASequenceNumberWrong)
scripted_mutation(RefuseAnOffsetUnconfirmed broker/fetch/fetch_reader.cpp
                  "!confirmed_.contains(partition->key())" "false" ADeposedLeaderDoesNotCallAnOffsetOutOfRange)
scripted_mutation(TrustALogWithoutItsFirstSegment broker/replication/replicas.cpp
                  "return !checkpoint || checkpoint->state.start_offset < log.first_offset();" "return false;"
                  AReplicaThatLostItsFirstSegmentIsRefilled)
scripted_mutation(WriteARepeatedMarker broker/transactions/participant.cpp
                  "request.marker.transaction <= known.last_ended" "false" ARepeatedMarkerLeavesTheNextTransactionAlone)
scripted_mutation(ReopenAListedReplica broker/replication/replicas.cpp
                  "still_listed_.contains({topic.id, index})" "false" AReplicaThatIsRemovedAndAddedAgainIsNotMissed)
scripted_mutation(GuardOnlyReplicatedPartitions broker/replication/leading.cpp
                  "host_.clustered && " "replicated() && " ARestartedSoleReplicaWaitsForAProducersFirstBatch)
scripted_mutation(RebalanceWithoutBrokers controller/metadata/moves.cpp
                  "if (metadata_.topics().empty()) return {};" "" RebalancingWithoutBrokersDoesNothing)

# Passes only if one of the seeds that CI runs is caught with the given words. A further argument gives other seeds.
function(pipeline_mutation name file rule broken caught)
  set(seeds 1-300)
  if(ARGN)
    set(seeds ${ARGN})
  endif()
  mutant(${name} simulate_pipeline_main ${file} "${rule}" "${broken}")
  add_test(NAME Mutation.${name} COMMAND mutant_${name} --expect "${caught}" ${seeds})
  set_tests_properties(Mutation.${name} PROPERTIES LABELS mutation TIMEOUT 300)
endfunction()

if(TARGET simulate_pipeline_main)
  pipeline_mutation(RepeatChangesAfterARestart connectors/log/log_writer.cpp
                    "position <= table_.tail.highest[partition]" "position < table_.tail.highest[partition]"
                    "the log repeats or reorders")
  pipeline_mutation(CopyRowsWithoutLaterChanges connectors/postgres/copy/copier.cpp
                    "job.chunk.observe(change);" "std::ignore = job;" "a state that the source was never in")
  pipeline_mutation(ReadTheNewestStoredRow connectors/row_store/row_versions.cpp
                    "if (version.position < position) found" "if (version.position != position) found"
                    "a wrong or missing value in before")
  pipeline_mutation(KeepResumedRowsFromStandbys connectors/postgres/copy/copy_job.cpp
                    "table.stored() ? write_for_standbys" "false ? write_for_standbys"
                    "a wrong or missing value in before" 1-2000)
  pipeline_mutation(ApplyWithoutComparingThePosition sinks/database/state/state_tables.cpp
                    "and log_id = ? and revision = ? and" "and log_id = ? and revision >= ? and" "the replica")
  pipeline_mutation(SendOneKeyAtOnce sinks/hook/deliver/delivery_queue.cpp
                    "delivery.partition.partition, delivery.key)" "delivery.partition.partition, delivery.offset)"
                    "out of order")
endif()
