// franz-go's consumer, driven as tests/interop/consumer_protocol_test.cpp describes.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	. "waltide/interop/driver"
)

func main() {
	var held []int32
	gain := func(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
		held = append(held, gained[Topic]...)
		Assigned(held)
	}
	giveUp := func(_ context.Context, client *kgo.Client, revoked map[string][]int32) {
		Check(client.CommitUncommittedOffsets(context.Background()))
		held = slices.DeleteFunc(held, func(partition int32) bool { return slices.Contains(revoked[Topic], partition) })
		Assigned(held)
	}
	options := []kgo.Opt{kgo.SeedBrokers(Brokers()...), kgo.ConsumerGroup(Group), kgo.ConsumeTopics(Topic),
		kgo.HeartbeatInterval(200 * time.Millisecond), kgo.MetadataMinAge(200 * time.Millisecond),
		kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsAssigned(gain), kgo.OnPartitionsRevoked(giveUp)}
	options = append(options, map[string][]kgo.Opt{
		"eager":   {kgo.Balancers(kgo.RangeBalancer())},
		"uniform": {kgo.ServerSideBalancer()},
		"range":   {kgo.ServerSideBalancer(), kgo.Balancers(kgo.RangeBalancer())},
		"regex":   {kgo.ServerSideBalancer(), kgo.ConsumeRegex(), kgo.ConsumeTopics("^ord.*")},
	}[os.Args[4]]...)
	if len(os.Args) > 5 {
		options = append(options, kgo.InstanceID(os.Args[5]))
	}
	consumer := Must(kgo.NewClient(options...))
	for !Stopped() {
		polling, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		consumer.PollFetches(polling).EachRecord(func(record *kgo.Record) {
			fmt.Println("read", record.Partition, record.Offset, string(record.Key))
		})
		cancel()
		consumer.AllowRebalance()
	}
	consumer.Close()
}
