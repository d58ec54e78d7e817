// sarama, as a driver.
package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/IBM/sarama"

	. "waltide/interop/driver"
)

type client struct{}

func idempotent() *sarama.Config {
	config := sarama.NewConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	// By default it gives up within a third of a second, which is less than any cluster takes to replace a leader.
	config.Producer.Retry.Max = 300
	return config
}

func admin() sarama.ClusterAdmin { return Must(sarama.NewClusterAdmin(Brokers(), sarama.NewConfig())) }

func (client) Create(replicas int16) {
	settings := map[string]*string{"retention.ms": new("3600000")}
	detail := &sarama.TopicDetail{NumPartitions: 3, ReplicationFactor: replicas, ConfigEntries: settings}
	Check(admin().CreateTopic(Topic, detail, false))
}

func (client) Produce(codecs []string) {
	var producers []sarama.SyncProducer
	for _, codec := range codecs {
		config := idempotent()
		Check(config.Producer.Compression.UnmarshalText([]byte(codec)))
		producers = append(producers, Must(sarama.NewSyncProducer(Brokers(), config)))
	}
	for number := 0; !Stopped(); time.Sleep(20 * time.Millisecond) {
		for at, producer := range producers {
			var messages []*sarama.ProducerMessage
			for count := range int32(6) {
				key := fmt.Sprintf("%s-%d", codecs[at], number)
				number++
				messages = append(messages, &sarama.ProducerMessage{Topic: Topic, Partition: count % 3,
					Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(strings.Repeat(key, 30))})
			}
			Check(producer.SendMessages(messages))
			for _, message := range messages {
				fmt.Println("acked", message.Partition, message.Offset, message.Key)
			}
		}
	}
}

type reader struct{}

func (reader) Setup(session sarama.ConsumerGroupSession) error {
	Assigned(session.Claims()[Topic])
	return nil
}

func (reader) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (reader) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println("read", message.Partition, message.Offset, string(message.Key))
		session.MarkMessage(message, "")
	}
	return nil
}

func (client) Consume() {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Group.Heartbeat.Interval = 500 * time.Millisecond
	group := Must(sarama.NewConsumerGroup(Brokers(), Group, config))
	running, stop := context.WithCancel(context.Background())
	go func() {
		for !Stopped() {
			time.Sleep(50 * time.Millisecond)
		}
		stop()
	}()
	// Each rebalance, and each loss of the coordinator, ends a session.
	for running.Err() == nil {
		if err := group.Consume(running, []string{Topic}, reader{}); err != nil {
			fmt.Println("session ended:", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
	Check(group.Close())
}

func (client) SeekTime(unixMillis int64) {
	connection := Must(sarama.NewClient(Brokers(), sarama.NewConfig()))
	for _, partition := range Must(connection.Partitions(Topic)) {
		fmt.Println("found", partition, Must(connection.GetOffset(Topic, partition, unixMillis)))
	}
}

func (client) Manage() {
	admin := admin()
	brokers, _, err := admin.DescribeCluster()
	Check(err)
	fmt.Println("brokers", len(brokers))
	topic := Must(admin.ListTopics())[Topic]
	fmt.Println("partitions", topic.NumPartitions)
	fmt.Println("retention", *topic.ConfigEntries["retention.ms"])
	for name := range Must(admin.ListConsumerGroups()) {
		fmt.Println("group", name)
	}
	fmt.Println("state", Must(admin.DescribeConsumerGroups([]string{Group}))[0].State)
	var committed int64
	for _, block := range Must(admin.ListConsumerGroupOffsets(Group, nil)).Blocks[Topic] {
		committed += block.Offset
	}
	fmt.Println("committed", committed)
	change := map[string]sarama.IncrementalAlterConfigsEntry{"retention.ms": {Value: new("7200000")}}
	Check(admin.IncrementalAlterConfig(sarama.TopicResource, Topic, change, false))
	Check(admin.DeleteRecords(Topic, map[int32]int64{0: 1}))
	Check(admin.CreatePartitions(Topic, 4, nil, false))
}

func (client) Remove() {
	Check(admin().DeleteConsumerGroup(Group))
	Check(admin().DeleteTopic(Topic))
}

func (client) Transact() {
	config := idempotent()
	config.Producer.Transaction.ID = "books"
	producer := Must(sarama.NewSyncProducer(Brokers(), config))
	write := func(value string, end func() error) {
		Check(producer.BeginTxn())
		Check(producer.SendMessages([]*sarama.ProducerMessage{{Topic: "books", Value: sarama.StringEncoder(value)}}))
		Check(end())
	}
	write("lost", producer.AbortTxn)
	write("kept", producer.CommitTxn)
}

func main() { Run(client{}) }
