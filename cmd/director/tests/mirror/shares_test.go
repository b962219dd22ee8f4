package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/inputs/mongodb"
	"github.com/datastream-director/datastream/plugins/process"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// shards reads the shards of an input through its plugin, as the members of a cluster would.
type shards struct {
	*lab
	plugin    *process.Process
	positions []*pb.Positions
}

func (l *lab) split(count int, properties string) *shards {
	e2e.NeedsMongo(l.t, l.mongo, 8, "what shards need")
	exe := process.Executable{Path: suite.Binary(l.t), Args: []string{"plugin", "serve", "input", "mongodb"}}
	s := &shards{lab: l, plugin: e2e.Must(process.Start(l.t.Context(), exe, slog.New(slog.DiscardHandler)))(l.t)}
	l.t.Cleanup(func() { s.plugin.Stop(nil) })
	data, _ := settings.ConformText(fmt.Sprintf("{uri: %q, %s}", l.mongo.URI, properties), mongodb.Plugin().Schema())
	_, problems, err := s.plugin.Set(l.t.Context(), "shop", data)
	e2e.Check(l.t, errors.Join(err, problems.Err()))
	s.positions = []*pb.Positions{{}}
	s.reshard(count)
	return s
}

func (s *shards) reshard(count int) {
	s.positions = e2e.Must(s.plugin.Reshard(s.t.Context(), &pb.ReshardRequest{Shards: s.positions, Count: uint32(count)}))(s.t).Shards
}

func (s *shards) shard(index int) *pb.Shard {
	return &pb.Shard{Index: uint32(index), Count: uint32(len(s.positions))}
}

// read returns what a shard has to send, and how many changes of the joined collection it reports.
func (s *shards) read(index int) (records []record.Record, joined int) {
	stream := e2e.Must(s.plugin.Read(e2e.Context(s.t)))(s.t)
	stored := map[string][]byte{}
	maps.Copy(stored, s.positions[index].Positions)
	start := &pb.Start{Once: true, Shard: s.shard(index), Positions: stored, Joined: []*pb.Joined{{Namespace: s.name + ".brands"}}}
	e2e.Check(s.t, errors.Join(stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Start{Start: start}}), stream.CloseSend()))
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			maps.DeleteFunc(stored, func(_ string, value []byte) bool { return len(value) == 0 })
			s.positions[index].Positions = stored
			return records, joined
		}
		e2e.Check(s.t, err)
		maps.Copy(stored, response.Positions)
		records = append(records, e2e.Must(response.Batch.Unpack(nil))(s.t)...)
		joined += len(response.Joined.GetOps())
	}
}

// readAll returns the shards that have sent each record, having checked that they also hold it.
func (s *shards) readAll(joined int) map[string][]int {
	sent := map[string][]int{}
	for index := range s.positions {
		records, n := s.read(index)
		equal(s.t, "joined changes", n, joined)
		for _, r := range records {
			name := fmt.Sprintf("%s %s %s", r.Op, r.Collection(), r.Key.AppendTypedText(nil))
			sent[name] = append(sent[name], index)
		}
		records = slices.DeleteFunc(records, func(r record.Record) bool { return r.Op == record.Drop })
		for other := range s.positions {
			held := e2e.Must(s.plugin.Holds(s.t.Context(), &pb.HoldsRequest{Shard: s.shard(other), Batch: new(pb.Packer).Pack(records)}))(s.t).Held
			if len(held) != len(records) || slices.Contains(held, other != index) {
				s.t.Errorf("of the records of shard %d, shard %d holds %v", index, other, held)
			}
		}
	}
	return sent
}

func TestShardsSplitTheKeysAmongThem(t *testing.T) {
	const count = 400
	l := newLab(t, setup{})
	l.fill(count)
	l.command(l.name, `{"create": "kept", "viewOn": "items", "pipeline": []}`)
	l.command(l.name, `{"create": "grouped", "viewOn": "items", "pipeline": [{"$group": {"_id": {"$mod": ["$_id", 1000]}}}]}`)
	s := l.split(4, fmt.Sprintf("namespaces: [%s.items, %[1]s.kept, %[1]s.grouped, %[1]s.brands]", l.name))
	sent, sizes := s.readAll(0), map[int]int{}
	equal(t, "copies", len(sent), 3*count)
	for name, by := range sent {
		equal(t, "shards that sent "+name, len(by), 1)
		sizes[by[0]]++
	}
	if most := slices.Max(slices.Collect(maps.Values(sizes))); most > 3*count*30/100 {
		t.Errorf("the shards sent %v", sizes)
	}

	l.set(1, `{"n": 1}`)
	l.remove(`{"_id": 2}`)
	l.insertInto("brands", `{"_id": 1}`, `{"_id": 2}`)
	one, two := sent["copy items number:1"], sent["copy items number:2"]
	equal(t, "changes", fmt.Sprint(s.readAll(2)), fmt.Sprint(map[string][]int{
		"insert brands number:1": one, "insert brands number:2": two,
		"update items number:1": one, "update kept number:1": one, "delete items number:2": two, "delete kept number:2": two,
	}))

	l.remove(`{"_id": 3}`)
	s.read(0)
	s.reshard(3)
	e2e.Check(t, l.items.Drop(t.Context()))
	sent = map[string][]int{}
	for index := range 3 {
		records, _ := s.read(index)
		for _, r := range records {
			name := fmt.Sprint(r.Op, " ", r.Collection(), " ", r.Key)
			sent[name] = append(sent[name], index)
		}
	}
	equal(t, "shards that sent the delete that most had not read", len(sent["delete items 3"]), 1)
	equal(t, "shards that sent the drop", len(sent["drop items "]), 3)
}

func TestTwinsInTwoShardsBothYieldUntilOneGoes(t *testing.T) {
	l := newLab(t, setup{})
	const pairs = 8
	for day := 1; day <= pairs; day++ {
		l.insert(fmt.Sprintf(`{"_id": {"$date": "2024-01-0%dT00:00:00Z"}}`, day), fmt.Sprintf(`{"_id": "2024-01-0%d 00:00:00 +0000 UTC"}`, day))
	}
	s := l.split(2, "namespaces: "+l.name+".items")
	written := func() (dates, texts int) {
		for index := range s.positions {
			records, _ := s.read(index)
			for _, r := range records {
				switch {
				case !r.Op.HasBody() || r.Extra != nil && r.Extra.Shadowed:
				case r.Key.Value().Type == rawbson.Date:
					dates++
				default:
					texts++
				}
			}
		}
		return dates, texts
	}
	if dates, texts := written(); dates == pairs || texts > 0 {
		t.Errorf("the copy wrote %d dates and %d texts", dates, texts)
	}
	l.remove(`{"_id": {"$type": "date"}}`)
	written()
	e2e.Must(l.items.UpdateMany(t.Context(), bson.M{}, bson.M{"$set": bson.M{"n": 1}}))(t)
	_, texts := written()
	equal(t, "texts that are written once they are alone", texts, pairs)
}

func TestShardsDoNotTakeOverByThemselves(t *testing.T) {
	l := newLab(t, setup{})
	properties := "take_over: {from: monstache, resume: false}, namespaces: " + l.name + ".items"
	s := l.split(2, properties)
	stream := e2e.Must(s.plugin.Read(e2e.Context(t)))(t)
	e2e.Check(t, stream.Send(&pb.ReadRequest{Request: &pb.ReadRequest_Start{Start: &pb.Start{Once: true, Shard: s.shard(0)}}}))
	_, err := stream.Recv()
	e2e.Contains(t, fmt.Sprint(err), "start once without shards")

	s.reshard(1)
	s.read(0)
	s.reshard(2)
	l.insert(`{"_id": 1}`)
	e2e.Check(t, l.items.Drop(t.Context()))
	first, _ := s.read(0)
	second, _ := s.read(1)
	equal(t, "the version of the drop", first[len(first)-1].Version, second[len(second)-1].Version)
}

func TestKeysThatAreEqualOrSpelledAlikeShareAShard(t *testing.T) {
	s := newLab(t, setup{}).split(13, "namespaces: shop.items")
	for _, alike := range [][]string{
		{`7`, `7.0`, `{"$numberLong": "7"}`, `{"$numberDecimal": "7.00"}`, `"7"`, `"7.00"`},
		{`1234567.5`, `"1.2345675e+06"`},
		{`9007199254740993`, `"9007199254740993"`},
		{`{"$oid": "65f1a2b3c4d5e6f708192a3b"}`, `"65f1a2b3c4d5e6f708192a3b"`},
		{`{"$uuid": "00112233-4455-6677-8899-aabbccddeeff"}`, `"00112233-4455-6677-8899-aabbccddeeff"`},
		{`true`, `"true"`},
		{`"abc"`, `"ABC"`},
		{`{"a": 1, "b": {"c": 2}}`, `{"a": "1", "b": {"c": 2.0}}`, `{"b": {"c": 2}, "a": 1}`},
		{`null`}, {`"$a"`}, {`"1-2"`}, {`{"$minKey": 1}`}, {`{"$timestamp": {"t": 1, "i": 1}}`}, {`{"$numberDouble": "NaN"}`}, {`{"a": [1]}`},
		{`{"$date": {"$numberLong": "900000000000000"}}`}, {`{"$numberDecimal": "1E+6000"}`}, {`{"$binary": {"base64": "/w==", "subType": "04"}}`}, {`"INVALID"`},
	} {
		var records []record.Record
		for _, text := range alike {
			id := bson.Raw(e2e.Must(bson.Marshal(document(t, `{"_id": `+text+`}`)))(t)).Lookup("_id")
			key := append([]byte{byte(id.Type)}, bytes.ReplaceAll(id.Value, []byte("INVALID"), []byte("\xffa\xc3\x80\x80b\xe2"))...)
			records = append(records, record.Record{Namespace: "shop.items", Key: key})
		}
		holders := 0
		for index := range s.positions {
			held := e2e.Must(s.plugin.Holds(t.Context(), &pb.HoldsRequest{Shard: s.shard(index), Batch: new(pb.Packer).Pack(records)}))(t).Held
			if slices.Contains(held, true) {
				holders++
			}
		}
		equal(t, fmt.Sprint("shards that hold ", alike), holders, 1)
	}
}
