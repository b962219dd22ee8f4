package pb_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/record"
)

// randomRecords leaves each column out of a whole batch now and then, since an empty column is not sent.
func randomRecords(random *rand.Rand) []record.Record {
	columns := random.Uint32()
	bytesOf := func(column uint) []byte {
		data := make([]byte, random.IntN(4)*int(columns>>column&1))
		for i := range data {
			data[i] = byte(random.Uint32())
		}
		return data
	}
	names := []string{"", "a.b", "é"}
	records := make([]record.Record, random.IntN(20))
	for i := range records {
		r := &records[i]
		r.Op, r.Format = record.Op(random.IntN(6)), record.Format(random.IntN(2))
		r.Namespace, r.Container = names[random.IntN(3)], names[random.IntN(2)]
		r.Version, r.Time = int64(random.Uint64()), int64(random.Uint64())
		r.Body, r.Meta, r.ID, r.Routing = bytesOf(0), bytesOf(1), bytesOf(2), bytesOf(3)
		if key := bytesOf(4); len(key) > 0 {
			r.Key = record.StringKey(string(key))
		}
		if random.IntN(5) == 0 {
			r.Extra = &record.Extra{Before: bytesOf(5), Changed: names[:random.IntN(3)], Unreadable: names[i%3], Shadowed: i%2 == 0}
		}
	}
	return records
}

// spell prints nil and empty bytes alike, as the wire does.
func spell(records []record.Record) string {
	var text strings.Builder
	for _, r := range records {
		extra := r.Extra
		r.Extra = nil
		fmt.Fprintf(&text, "%+v %x %+v\n", r, []byte(r.Key), extra)
	}
	return text.String()
}

func TestRecordsSurviveTheWireInReusedMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var packer pb.Packer
	var got []record.Record
	for round := range 2000 {
		want, received := randomRecords(random), new(pb.Batch)
		wire, err := proto.Marshal(packer.Pack(want))
		if err == nil {
			err = proto.Unmarshal(wire, received)
		}
		if err == nil {
			got, err = received.Unpack(got)
		}
		if err != nil || spell(got) != spell(want) {
			t.Fatalf("round %d: got %v and\n%swant\n%s", round, err, spell(got), spell(want))
		}
	}
}

func TestMalformedBatchesAreRefused(t *testing.T) {
	two := []byte{0, 0}
	for name, batch := range map[string]*pb.Batch{
		"unknown op":          {Ops: []byte{6}},
		"unknown format":      {Ops: two, Formats: []byte{0, 2}},
		"short column":        {Ops: two, Versions: []int64{1}},
		"offset past the end": {Ops: two, Bodies: &pb.Column{Data: []byte("{}"), Ends: []uint32{2, 3}}},
		"falling offsets":     {Ops: two, Bodies: &pb.Column{Data: []byte("{}"), Ends: []uint32{2, 1}}},
		"names for too few":   {Ops: two, Namespaces: &pb.Names{Names: []string{"a"}, Counts: []uint32{1}}},
		"count with no name":  {Ops: two, Namespaces: &pb.Names{Counts: []uint32{2}}},
		"untyped key":         {Ops: two, Keys: &pb.Column{Data: []byte("ab"), Ends: []uint32{2, 2}}},
		"stray extra":         {Ops: two, Extras: []*pb.Extra{{Index: 2}}},
	} {
		if _, err := batch.Unpack(nil); err == nil || !strings.Contains(err.Error(), "malformed batch") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAppendingToABodyLeavesItsNeighbour(t *testing.T) {
	records, err := new(pb.Packer).Pack([]record.Record{{Body: []byte("a")}, {Body: []byte("b")}}).Unpack(nil)
	if err != nil {
		t.Fatal(err)
	}
	if records[0].Body = append(records[0].Body, 'x'); string(records[0].Body) != "ax" || string(records[1].Body) != "b" {
		t.Errorf("got %q and %q", records[0].Body, records[1].Body)
	}
}

func TestANameThatIsNotUTF8StillTravels(t *testing.T) {
	batch := new(pb.Packer).Pack([]record.Record{{Namespace: "a\xff"}})
	if _, err := proto.Marshal(batch); err != nil || batch.Namespaces.Names[0] != "a\uFFFD" {
		t.Errorf("got %v, %v", batch.Namespaces, err)
	}
}
