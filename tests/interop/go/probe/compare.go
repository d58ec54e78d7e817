package main

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	. "waltide/interop/driver"
)

var (
	continuation = regexp.MustCompile(`\n +`)
	comment      = regexp.MustCompile(`(?m)^#.*\n`)
)

// sharedVersions gives the lowest and highest version of each API that both serve.
func sharedVersions(kafka, waltide string) map[int16][2]int16 {
	theirs := exchange(kafka, kmsg.NewPtrApiVersionsRequest())["ApiKeys"].(tree)
	shared := map[int16][2]int16{}
	for name, ours := range exchange(waltide, kmsg.NewPtrApiVersionsRequest())["ApiKeys"].(tree) {
		number := func(api any, field string) int16 { return int16(Must(strconv.Atoi(api.(tree).at(field)))) }
		shared[number(ours, "ApiKey")] = [2]int16{max(number(ours, "MinVersion"), number(theirs[name], "MinVersion")),
			min(number(ours, "MaxVersion"), number(theirs[name], "MaxVersion"))}
	}
	// Both list the versions of Produce from 0, for the sake of librdkafka, and take records from 3.
	shared[0] = [2]int16{3, shared[0][1]}
	return shared
}

func play(address string, versions map[int16]int16, round int, script string) tree {
	suffix := fmt.Sprintf("-round%02d", round)
	s := session{address: address, versions: maps.Clone(versions), variables: map[string]string{"": suffix}, replies: tree{}}
	exchange(address, s.request("CreateTopics", `{Topics: [{Topic: "barrier", NumPartitions: 1, ReplicationFactor: 1}]}`))
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); line != "" {
			s.run(line)
		}
	}
	names := []string{suffix, ""}
	for name, value := range s.variables {
		if name != "" && len(value) > 20 {
			names = append(names, value, "<"+name+">")
		}
	}
	return s.replies.masked(strings.NewReplacer(names...))
}

// compare plays each script in rounds, of which the first has the lowest version of every API and each further one the
// next, for as long as any API in the script has a further version.
func compare(kafka, waltide string, files []string) {
	shared := sharedVersions(kafka, waltide)
	found := map[string]bool{}
	requests := 0
	for _, file := range files {
		script := continuation.ReplaceAllString(comment.ReplaceAllString(string(Must(os.ReadFile(file))), ""), " ")
		for round, more := 0, true; more; round++ {
			more = false
			versions := map[int16]int16{}
			for key, limits := range shared {
				versions[key] = min(limits[0]+int16(round), limits[1])
				more = more || versions[key] < limits[1] && strings.Contains(script, "\n"+kmsg.NameForKey(key)+" ")
			}
			var theirs, ours tree
			var both sync.WaitGroup
			both.Go(func() { theirs = play(kafka, versions, round, script) })
			both.Go(func() { ours = play(waltide, versions, round, script) })
			both.Wait()
			requests += len(ours)
			for label := range theirs {
				differences("", theirs[label], ours[label], func(path, kafka, waltide string) {
					found[strings.Join([]string{label, strings.TrimPrefix(path, "/"), kafka, waltide}, " | ")] = true
				})
			}
		}
	}
	for _, line := range slices.Sorted(maps.Keys(found)) {
		fmt.Println(line)
	}
	fmt.Fprintln(os.Stderr, requests, "requests were sent to each")
}
