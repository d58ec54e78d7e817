// Package driver is the command line of the Go clients, which tests/interop/client_run.h describes.
package driver

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

const (
	Topic = "orders"
	Group = "readers"
)

// Client is one library's way of doing each command.
type Client interface {
	Create(replicas int16)
	Produce(codecs []string)
	Consume()
	SeekTime(unixMillis int64)
	Manage()
	Remove()
	// Transact writes "lost" to the topic books and aborts, and then "kept" and commits.
	Transact()
}

func Brokers() []string { return strings.Split(os.Args[1], ",") }

// Stopped tells a producer or a consumer to finish.
func Stopped() bool {
	_, err := os.Stat(os.Args[3])
	return err == nil
}

func Check(err error) {
	if err != nil {
		panic(err)
	}
}

func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Assigned reports the partitions that a consumer now reads.
func Assigned(partitions []int32) {
	fmt.Println("assigned", strings.Trim(fmt.Sprint(partitions), "[]"))
}

func Run(client Client) {
	switch command := os.Args[2]; command {
	case "create":
		client.Create(int16(Must(strconv.Atoi(os.Args[3]))))
	case "produce":
		client.Produce(os.Args[4:])
	case "consume":
		client.Consume()
	case "seek":
		client.SeekTime(Must(strconv.ParseInt(os.Args[3], 10, 64)))
	case "manage":
		client.Manage()
	case "remove":
		client.Remove()
	case "transact":
		client.Transact()
	default:
		panic(command)
	}
}
