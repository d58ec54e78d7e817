// franz-go, as a driver.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	. "waltide/interop/driver"
)

type franz struct{}

var background = context.Background()

func connect(options ...kgo.Opt) *kgo.Client {
	return Must(kgo.NewClient(append(options, kgo.SeedBrokers(Brokers()...))...))
}

func (franz) Create(replicas int16) {
	settings := map[string]*string{"retention.ms": new("3600000")}
	Must(kadm.NewClient(connect()).CreateTopic(background, 3, replicas, settings, Topic))
}

func (franz) Produce(codecs []string) {
	known := map[string]kgo.CompressionCodec{"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}
	var producers []*kgo.Client
	for _, codec := range codecs {
		producers = append(producers,
			connect(kgo.ProducerBatchCompression(known[codec]), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	}
	for number := 0; !Stopped(); time.Sleep(20 * time.Millisecond) {
		var sent sync.WaitGroup
		for at, producer := range producers {
			for count := range int32(6) {
				key := fmt.Sprintf("%s-%d", codecs[at], number)
				number++
				sent.Add(1)
				record := &kgo.Record{Topic: Topic, Partition: count % 3, Key: []byte(key), Value: []byte(strings.Repeat(key, 30))}
				producer.Produce(background, record, func(record *kgo.Record, err error) {
					Check(err)
					fmt.Println("acked", record.Partition, record.Offset, key)
					sent.Done()
				})
			}
		}
		sent.Wait()
	}
}

// Consume rebalances cooperatively, as this library does by default.
func (franz) Consume() {
	var held []int32
	gain := func(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
		held = append(held, gained[Topic]...)
		Assigned(held)
	}
	lose := func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
		held = slices.DeleteFunc(held, func(partition int32) bool { return slices.Contains(lost[Topic], partition) })
	}
	consumer := connect(kgo.ConsumerGroup(Group), kgo.ConsumeTopics(Topic), kgo.HeartbeatInterval(500*time.Millisecond),
		kgo.OnPartitionsAssigned(gain), kgo.OnPartitionsRevoked(lose), kgo.OnPartitionsLost(lose))
	for !Stopped() {
		polling, cancel := context.WithTimeout(background, 100*time.Millisecond)
		fetches := consumer.PollFetches(polling)
		cancel()
		fetches.EachError(func(_ string, _ int32, err error) {
			if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
				panic(err)
			}
		})
		fetches.EachRecord(func(record *kgo.Record) {
			fmt.Println("read", record.Partition, record.Offset, string(record.Key))
		})
	}
	Check(consumer.CommitUncommittedOffsets(background))
	consumer.Close()
}

func (franz) SeekTime(unixMillis int64) {
	Must(kadm.NewClient(connect()).ListOffsetsAfterMilli(background, unixMillis, Topic)).Each(func(found kadm.ListedOffset) {
		fmt.Println("found", found.Partition, found.Offset)
	})
}

func (franz) Manage() {
	admin := kadm.NewClient(connect())
	fmt.Println("brokers", len(Must(admin.ListBrokers(background))))
	fmt.Println("partitions", len(Must(admin.ListTopics(background, Topic))[Topic].Partitions))
	for _, setting := range Must(admin.DescribeTopicConfigs(background, Topic))[0].Configs {
		if setting.Key == "retention.ms" {
			fmt.Println("retention", *setting.Value)
		}
	}
	for name := range Must(admin.ListGroups(background)) {
		fmt.Println("group", name)
	}
	fmt.Println("state", Must(admin.DescribeGroups(background, Group))[Group].State)
	var committed int64
	Must(admin.FetchOffsets(background, Group)).Each(func(offset kadm.OffsetResponse) { committed += offset.At })
	fmt.Println("committed", committed)
	Must(admin.AlterTopicConfigs(background, []kadm.AlterConfig{{Name: "retention.ms", Value: new("7200000")}}, Topic))
	Must(admin.DeleteRecords(background, kadm.Offsets{Topic: {0: {Topic: Topic, At: 1}}}))
	Must(admin.UpdatePartitions(background, 4, Topic))
}

func (franz) Remove() {
	admin := kadm.NewClient(connect())
	Must(admin.DeleteGroup(background, Group))
	Must(admin.DeleteTopic(background, Topic))
}

func (franz) Transact() {
	producer := connect(kgo.TransactionalID("books"), kgo.DefaultProduceTopic("books"))
	for _, value := range []string{"lost", "kept"} {
		Check(producer.BeginTransaction())
		Must(producer.ProduceSync(background, kgo.StringRecord(value)).First())
		Check(producer.EndTransaction(background, value == "kept"))
	}
}

func main() { Run(franz{}) }
