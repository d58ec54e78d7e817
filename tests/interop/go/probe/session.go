package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	. "waltide/interop/driver"
)

const sessionTimeout = 60 * time.Second

// exchange sends a request on a connection of its own, so that one that closes it harms no other.
func exchange(address string, request kmsg.Request) tree {
	if fetch, ok := request.(*kmsg.OffsetFetchRequest); ok && fetch.Version >= 8 && fetch.Groups == nil {
		return fetchAsBatch(address, *fetch)
	}
	connection := Must(net.Dial("tcp", address))
	defer connection.Close()
	Check(connection.SetDeadline(time.Now().Add(sessionTimeout)))
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID("probe"))
	frames := formatter.AppendRequest(nil, request, 1)
	// The answer to a second request shows that the first has been taken, and has none.
	produce, silent := request.(*kmsg.ProduceRequest)
	if silent = silent && produce.Acks == 0; silent {
		frames = append(frames, formatter.AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 2)...)
	}
	Must(connection.Write(frames))

	var size int32
	if err := binary.Read(connection, binary.BigEndian, &size); err != nil {
		if timeout, ok := err.(net.Error); ok && timeout.Timeout() {
			panic(address + " does not answer " + kmsg.NameForKey(request.Key()))
		}
		return tree{"Connection": "closed"}
	}
	frame := make([]byte, size)
	Must(io.ReadFull(connection, frame))
	if silent {
		return tree{"FirstAnswered": fmt.Sprint(binary.BigEndian.Uint32(frame))}
	}
	response, body := request.ResponseKind(), frame[4:]
	if request.Key() == kmsg.ApiVersions.Int16() {
		const unsupportedVersion = 35
		if binary.BigEndian.Uint16(body) == unsupportedVersion {
			response.SetVersion(0)
		}
	} else if response.IsFlexible() {
		body = body[1:]
	}
	Check(response.ReadFrom(body))
	return treeOf(reflect.ValueOf(response)).(tree)
}

// fetchAsBatch lets a script ask for one group's offsets in the same way in every version.
func fetchAsBatch(address string, fetch kmsg.OffsetFetchRequest) tree {
	group := kmsg.NewOffsetFetchRequestGroup()
	group.Group = fetch.Group
	for _, topic := range fetch.Topics {
		group.Topics = append(group.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	fetch.Groups = []kmsg.OffsetFetchRequestGroup{group}
	return exchange(address, &fetch)["Groups"].(tree)["["+fetch.Group+"]"].(tree)
}

// A session runs a script against one broker, in one version of each API.
type session struct {
	address   string
	versions  map[int16]int16
	variables map[string]string
	last      tree
	started   func()
	replies   tree // By the request's label.
}

func (s *session) request(api, fields string) kmsg.Request {
	for key, version := range s.versions {
		if kmsg.NameForKey(key) == api {
			request := kmsg.RequestForKey(key)
			request.SetVersion(version)
			fillFrom(request, fields)
			return request
		}
	}
	panic(api + " is not served by both")
}

// ask also does the second step that newer versions of JoinGroup ask for, under the id that the first has been given.
func (s *session) ask(request kmsg.Request) tree {
	reply := exchange(s.address, request)
	const memberIDRequired = "79"
	if join, ok := request.(*kmsg.JoinGroupRequest); ok && reply["ErrorCode"] == memberIDRequired {
		join.MemberID = reply.at("MemberID")
		first := reply
		reply = exchange(s.address, join)
		reply["First"] = first
	}
	return reply
}

// retry asks until the transaction coordinator has loaded its state and ended the last transaction, as clients do.
func (s *session) retry(request kmsg.Request) tree {
	const loading, notCoordinator, concurrentTransactions = "14", "16", "51"
	for deadline := time.Now().Add(sessionTimeout); ; time.Sleep(5 * time.Millisecond) {
		reply := exchange(s.address, request)
		passing := slices.Contains([]string{loading, notCoordinator, concurrentTransactions}, reply.at("ErrorCode"))
		if !passing || time.Now().After(deadline) {
			return reply
		}
	}
}

func (s *session) record(label string, reply tree) {
	if s.replies[label] != nil {
		panic(label + " is used twice")
	}
	s.last, s.replies[label] = reply, reply
}

func (s *session) until(path, value, api, fields string) {
	for deadline := time.Now().Add(sessionTimeout); exchange(s.address, s.request(api, fields)).at(path) != value; {
		if time.Now().After(deadline) {
			panic(fmt.Sprintf("%s never answered %s %s with %s=%s", s.address, api, fields, path, value))
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// settle waits until the broker acts on every change so far. Kafka answers a change before its broker has heard of it,
// and shows it before the broker has acted on it, but hears and acts in order.
func (s *session) settle() {
	for range 2 {
		value := fmt.Sprint(time.Now().UnixMicro())
		s.until("Resources/[barrier]/ErrorCode", "0", "AlterConfigs",
			`{Resources: [{ResourceType: 2, ResourceName: "barrier", Configs: [{Name: "retention.ms", Value: "`+value+`"}]}]}`)
		s.until("Resources/[barrier]/Configs/[retention.ms]/Value", value, "DescribeConfigs",
			`{Resources: [{ResourceType: 2, ResourceName: "barrier"}]}`)
	}
}

// run does one line of a script. tests/interop/requests/README.md describes them.
func (s *session) run(line string) {
	for name, value := range s.variables {
		line = strings.ReplaceAll(line, "<"+name+">", value)
	}
	word, rest, _ := strings.Cut(line, " ")
	words := strings.SplitN(rest, " ", 4)
	switch word {
	case "settle":
		s.settle()
	case "let":
		s.variables[words[0]] = s.last.at(words[2])
	case "set":
		_, s.variables[words[0]], _ = strings.Cut(rest, " = ")
	case "versions":
		key := s.request(words[0], "{}").Key()
		lowest, highest := int16(Must(strconv.Atoi(words[1]))), int16(Must(strconv.Atoi(words[2])))
		s.versions[key] = min(max(s.versions[key], lowest), highest)
	case "retry":
		label, fields, _ := strings.Cut(rest, ": ")
		s.record(label, s.retry(s.request(words[0], fields)))
	case "until":
		s.until(words[0], words[1], words[2], words[3])
	case "since":
		var first int16
		Must(fmt.Sscan(words[0], &first))
		if s.request(words[1], "{}").GetVersion() >= first {
			s.run(strings.Join(words[1:], " "))
		}
	case "start":
		label, fields, _ := strings.Cut(rest, ": ")
		request, reply := s.request(words[0], fields), make(chan tree, 1)
		go func() { reply <- s.ask(request) }()
		s.started = func() { s.record(label, <-reply) }
	case "finish":
		s.started()
	default:
		label, fields, _ := strings.Cut(line, ": ")
		s.record(label, s.ask(s.request(word, fields)))
	}
}
