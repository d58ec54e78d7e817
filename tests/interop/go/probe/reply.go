package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	. "waltide/interop/driver"
)

// A tree is a reply as nested maps, with text at the leaves. A list of structs is keyed by what names each item, since
// the protocol promises no order.
type tree map[string]any

var (
	naming = []string{"Topic", "Partition", "Name", "Group", "ResourceName", "ApiKey", "MemberID", "NodeID", "ReplicaID",
		"TransactionalID"}
	// Wording, and tagged fields, which are optional.
	ignored = []string{"Version", "UnknownTags", "ErrorMessage", "Documentation", "SupportedFeatures",
		"FinalizedFeaturesEpoch", "FinalizedFeatures", "CurrentLeader", "ConfigErrorCode"}
	// These differ between any two clusters, so it counts only whether they have a value.
	arbitrary = []string{"Port", "ClusterID", "TopicID", "ProducerID", "Dir", "LogAppendTime", "StartTimestamp",
		"LastTimestamp"}
)

func treeOf(value reflect.Value) any {
	switch kind := value.Kind(); {
	case kind == reflect.Pointer && value.IsNil():
		return "null"
	case kind == reflect.Pointer:
		return treeOf(value.Elem())
	case kind == reflect.Struct:
		return fieldsOf(value)
	case kind == reflect.Array:
		id := value.Interface().([16]byte)
		return hex.EncodeToString(id[:])
	case value.Type() == reflect.TypeFor[[]byte]():
		return fmt.Sprintf("%q", value.Bytes())
	case kind == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		items := tree{}
		for at := range value.Len() {
			item, name := fieldsOf(value.Index(at)), ""
			if field := slices.IndexFunc(naming, func(field string) bool { return item[field] != nil }); field >= 0 {
				name = item[naming[field]].(string)
			}
			for name = "[" + name + "]"; items[name] != nil; {
				name += "'"
			}
			items[name] = item
		}
		return items
	case value.CanInt():
		return fmt.Sprint(value.Int())
	}
	return fmt.Sprint(value.Interface())
}

func fieldsOf(value reflect.Value) tree {
	fields := tree{}
	for field, content := range value.Fields() {
		if numbers, ok := content.Interface().([]int32); ok && field.Name == "Partitions" {
			slices.Sort(numbers)
		}
		if field.Name == "RecordBatches" {
			fields[field.Name] = batchesOf(content.Bytes())
		} else if !slices.Contains(ignored, field.Name) {
			fields[field.Name] = treeOf(content)
		}
	}
	return fields
}

// batchesOf leaves out a last batch that is cut short, as clients do.
func batchesOf(bytes []byte) tree {
	batches := tree{}
	for len(bytes) > 12 {
		size := 12 + int(binary.BigEndian.Uint32(bytes[8:]))
		if size > len(bytes) {
			break
		}
		var batch kmsg.RecordBatch
		Check(batch.ReadFrom(bytes[:size]))
		const codecBits, appendTimeBit, transactionalBit, controlBit = 7, 8, 16, 32
		if batch.Attributes&transactionalBit != 0 {
			batch.CRC = 0 // It covers the producer's id.
		}
		if batch.Attributes&controlBit != 0 {
			// Waltide's markers go on after Kafka's version and coordinator epoch.
			const kafkasFields = 6
			var marker kmsg.Record
			Check(marker.ReadFrom(batch.Records))
			batch.Records = slices.Concat(marker.Key, marker.Value[:kafkasFields])
			batch.Length, batch.FirstTimestamp, batch.MaxTimestamp = 0, 0, 0
		}
		if batch.Attributes&codecBits > 1 || batch.Attributes&appendTimeBit != 0 {
			// It holds the output of the broker's own compressor, or its clock.
			batch = kmsg.RecordBatch{FirstOffset: batch.FirstOffset, Attributes: batch.Attributes, NumRecords: batch.NumRecords}
		}
		batches[fmt.Sprintf("[%d]", batch.FirstOffset)] = fieldsOf(reflect.ValueOf(batch))
		bytes = bytes[size:]
	}
	return batches
}

// at follows a path such as Topics/[orders]/ErrorCode.
func (t tree) at(path string) string {
	var node any = t
	for step := range strings.SplitSeq(path, "/") {
		below, _ := node.(tree)
		node = below[step]
	}
	text, _ := node.(string)
	return text
}

// masked has `names` applied to every key and leaf, and nothing left that is arbitrary.
func (t tree) masked(names *strings.Replacer) tree {
	result := tree{}
	for key, node := range t {
		if text, isLeaf := node.(string); !isLeaf {
			node = node.(tree).masked(names)
		} else if slices.Contains(arbitrary, key) && text != "-1" && text != "null" && strings.Trim(text, "0") != "" {
			node = "some"
		} else {
			node = names.Replace(text)
		}
		result[names.Replace(key)] = node
	}
	return result
}

// differences reports each leaf that differs, or only the error codes of a part where those do.
func differences(path string, kafka, waltide any, report func(path, kafka, waltide string)) {
	theirs, isTree := kafka.(tree)
	ours, bothAre := waltide.(tree)
	if !isTree || !bothAre {
		if summary(kafka) != summary(waltide) {
			report(path, summary(kafka), summary(waltide))
		}
		return
	}
	for _, verdict := range []string{"Connection", "ErrorCode"} {
		if theirs[verdict] != ours[verdict] {
			report(path+"/"+verdict, summary(theirs[verdict]), summary(ours[verdict]))
			return
		}
	}
	for key := range theirs {
		differences(path+"/"+key, theirs[key], ours[key], report)
	}
	for key := range ours {
		if theirs[key] == nil {
			differences(path+"/"+key, nil, ours[key], report)
		}
	}
}

func summary(node any) string {
	switch node := node.(type) {
	case nil:
		return "absent"
	case tree:
		return "present"
	case string:
		if node != "" {
			return node
		}
	}
	return "empty"
}
