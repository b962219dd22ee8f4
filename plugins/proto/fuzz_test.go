package pb

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/datastream-director/datastream/plugins/record"
)

func FuzzBatchesAreReadAsProtobufReadsThem(f *testing.F) {
	seed, _ := proto.Marshal(&ReadResponse{Seq: 1, Batch: new(Packer).Pack([]record.Record{
		{Op: record.Insert, Namespace: "a.b", Key: record.StringKey("k"), Version: 3, Body: []byte("{}"), Meta: []byte("{}")},
		{Op: record.Delete, Key: record.Key("\x03\x0c\x00\x00\x00\x10a\x00\x01\x00\x00\x00\x00"), Extra: &record.Extra{Changed: []string{"a"}}},
	})})
	f.Add(seed, uint8(0))
	// Only a large message takes the codec's own way.
	padding, _ := proto.Marshal(&ReadResponse{Positions: map[string][]byte{"p": make([]byte, leastPooled)}})
	f.Fuzz(func(t *testing.T, wire []byte, frame uint8) {
		wire = append(bytes.Clone(padding), wire...)
		ours, theirs := new(ReadResponse), new(ReadResponse)
		ourErr, theirErr := codec{}.Unmarshal(inFrames(wire, 100+int(frame)), ours), proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(wire, theirs)
		// Groups, which proto3 lacks, are all that protobuf takes and the codec does not.
		if ourErr == nil && theirErr != nil || ourErr != nil && theirErr == nil && !errors.Is(ourErr, errMalformed) {
			t.Fatalf("got %v, and protobuf %v", ourErr, theirErr)
		} else if ourErr != nil {
			return
		}
		got, ourErr := ours.Batch.Unpack(nil)
		want, theirErr := theirs.Batch.Unpack(nil)
		if (ourErr == nil) != (theirErr == nil) || !proto.Equal(new(Packer).Pack(got), new(Packer).Pack(want)) {
			t.Fatalf("got %v, %v; want %v, %v", got, ourErr, want, theirErr)
		}
		again, err := new(Packer).Pack(got).Unpack(nil)
		for i, r := range again {
			if r.Key.String() != got[i].Key.String() || !bytes.Equal(r.Body, got[i].Body) || !reflect.DeepEqual(r.Extra, got[i].Extra) ||
				len(r.Key.Sorted().AppendTypedText(nil)) == 0 {
				t.Fatalf("%v became %v", got[i], r)
			}
		}
		if err != nil || len(again) != len(got) {
			t.Fatalf("%d records became %d, %v", len(got), len(again), err)
		}
	})
}
