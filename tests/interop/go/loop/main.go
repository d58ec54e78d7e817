// The loop that tests/interop/jobs/transactional_loop_test.cpp describes, on franz-go.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	. "waltide/interop/driver"
)

var background = context.Background()

func pauseAt(stage string) {
	asked := func() bool {
		_, err := os.Stat(filepath.Join(os.Args[5], stage))
		return err == nil
	}
	if asked() {
		fmt.Println("paused")
	}
	for asked() {
		time.Sleep(20 * time.Millisecond)
	}
}

// offsetsHook pauses within the one call that sends the offsets and then commits.
type offsetsHook struct{}

func (offsetsHook) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, _ kgo.BrokerE2E) {
	if key == kmsg.TxnOffsetCommit.Int16() {
		pauseAt("offsets-sent")
	}
}

func connect() *kgo.GroupTransactSession {
	options := []kgo.Opt{kgo.SeedBrokers(Brokers()...), kgo.TransactionalID(os.Args[3]),
		kgo.TransactionTimeout(Must(time.ParseDuration(os.Args[4] + "ms"))), kgo.ConsumerGroup("loops"),
		kgo.ConsumeTopics("numbers"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.SessionTimeout(3 * time.Second),
		kgo.HeartbeatInterval(300 * time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.WithHooks(offsetsHook{}), kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelWarn, nil))}
	if os.Args[2] == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	return Must(kgo.NewGroupTransactSession(options...))
}

func readBatch(session *kgo.GroupTransactSession) []*kgo.Record {
	for {
		fetches := session.PollFetches(background)
		fetches.EachError(func(_ string, _ int32, err error) {
			if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
				panic(err)
			}
			fmt.Fprintln(os.Stderr, err)
		})
		if batch := fetches.Records(); len(batch) > 0 {
			return batch
		}
	}
}

func transact(session *kgo.GroupTransactSession, doomed bool) (string, error) {
	var results []*kgo.Record
	add := func(topic string, partition int32, value int) {
		text := strconv.Itoa(value)
		if doomed {
			text = "aborted"
		}
		results = append(results, &kgo.Record{Topic: topic, Partition: partition, Value: []byte(text)})
	}
	for _, record := range readBatch(session) {
		number := Must(strconv.Atoi(string(record.Value)))
		add("doubles", record.Partition, 2*number)
		add("squares", (record.Partition+1)%3, number*number)
	}
	Check(session.Begin())
	unwritten := session.ProduceSync(background, results...).FirstErr()
	if unwritten != nil {
		fmt.Fprintln(os.Stderr, unwritten)
	} else if !doomed {
		pauseAt("written")
	}
	committed, err := session.End(background, kgo.TransactionEndTry(!doomed && unwritten == nil))
	switch {
	case committed:
		return "committed", err
	case doomed:
		return "aborted", err
	}
	return "failed", err
}

func main() {
	session := connect()
	// A predecessor's open transaction holds back the group's offsets until the id is taken from it.
	_, _, err := session.Client().ProducerID(background)
	Check(err)
	for turn := 1; ; turn++ {
		outcome, err := transact(session, turn%4 == 0)
		if errors.Is(err, kerr.ProducerFenced) {
			fmt.Println("fenced")
			return
		}
		Check(err)
		fmt.Println(outcome)
		time.Sleep(100 * time.Millisecond)
	}
}
