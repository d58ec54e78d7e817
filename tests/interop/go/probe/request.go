package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"hash/crc32"
	"reflect"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	. "waltide/interop/driver"
)

var bareKey = regexp.MustCompile(`([{,]\s*)([A-Z]\w*):`)

// fillFrom sets a message's fields from JSON whose keys need no quotes. Other fields keep the protocol's defaults.
func fillFrom(message any, text string) {
	decoder := json.NewDecoder(strings.NewReader(bareKey.ReplaceAllString(text, `$1"$2":`)))
	decoder.UseNumber()
	var fields any
	if err := decoder.Decode(&fields); err != nil {
		panic(text + ": " + err.Error())
	}
	fill(reflect.ValueOf(message).Elem(), fields)
}

func fill(target reflect.Value, source any) {
	switch kind := target.Kind(); {
	case source == nil:
		target.SetZero()
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		fill(target.Elem(), source)
	case kind == reflect.Struct:
		if defaulted, ok := target.Addr().Interface().(interface{ Default() }); ok {
			defaulted.Default()
		}
		for name, value := range source.(map[string]any) {
			if !target.FieldByName(name).IsValid() {
				panic(target.Type().Name() + " has no field " + name)
			}
			fill(target.FieldByName(name), value)
		}
	case kind == reflect.Array:
		reflect.Copy(target, reflect.ValueOf(Must(hex.DecodeString(source.(string)))))
	case target.Type() == reflect.TypeFor[[]byte]():
		target.SetBytes(bytesOf(source))
	case kind == reflect.Slice:
		items := source.([]any)
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for at, item := range items {
			fill(target.Index(at), item)
		}
	case target.CanInt():
		target.SetInt(Must(source.(json.Number).Int64()))
	case target.CanFloat():
		target.SetFloat(Must(source.(json.Number).Float64()))
	default:
		target.Set(reflect.ValueOf(source))
	}
}

// bytesOf takes a string as it is, an object as a consumer's subscription, and a list as record batches.
func bytesOf(source any) []byte {
	switch source := source.(type) {
	case string:
		return []byte(source)
	case map[string]any:
		var subscription kmsg.ConsumerMemberMetadata
		fill(reflect.ValueOf(&subscription).Elem(), source)
		return subscription.AppendTo(nil)
	}
	encoded := []byte{}
	for _, fields := range source.([]any) {
		var described batch
		fill(reflect.ValueOf(&described).Elem(), fields)
		encoded = append(encoded, described.encode()...)
	}
	return encoded
}

// batch describes a record batch, and what is to be wrong with it.
type batch struct {
	Values     []string
	Times      []int64 // Since Time. By default 0, 1, 2...
	Key        *string
	Padding    int // So many bytes are added to each value.
	Time       int64
	Producer   int64
	Epoch      int16
	Sequence   int32
	Attributes int16
	Magic      int8
	BaseOffset int64
	Gzip       bool
	Miscount   int32 // Added to the count of records.
	Gap        int32 // Between the records' offsets.
	BadCRC     bool
	Cut        int // So many bytes are missing at the end.
}

func (b *batch) Default() {
	*b = batch{Values: []string{"v"}, Time: 1_700_000_000_000, Producer: -1, Epoch: -1, Sequence: -1, Magic: 2}
}

func (b *batch) encode() []byte {
	count := int32(len(b.Values))
	header := kmsg.RecordBatch{FirstOffset: b.BaseOffset, PartitionLeaderEpoch: -1, Magic: b.Magic,
		Attributes: b.Attributes, LastOffsetDelta: (count - 1) * (1 + b.Gap), FirstTimestamp: b.Time, MaxTimestamp: b.Time,
		ProducerID: b.Producer, ProducerEpoch: b.Epoch, FirstSequence: b.Sequence, NumRecords: count + b.Miscount}
	for at, value := range b.Values {
		record := kmsg.Record{OffsetDelta: int32(at) * (1 + b.Gap), TimestampDelta64: int64(at),
			Value: []byte(value + strings.Repeat(".", b.Padding))}
		if b.Times != nil {
			record.TimestampDelta64 = b.Times[at]
		}
		if b.Key != nil {
			record.Key = []byte(*b.Key)
		}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		header.Records = record.AppendTo(header.Records)
		header.MaxTimestamp = max(header.MaxTimestamp, b.Time+record.TimestampDelta64)
	}
	if b.Gzip {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		Must(writer.Write(header.Records))
		Check(writer.Close())
		header.Records, header.Attributes = packed.Bytes(), cmp.Or(b.Attributes, 1)
	}
	encoded := header.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	if b.BadCRC {
		encoded[17]++
	}
	return encoded[:len(encoded)-b.Cut]
}
