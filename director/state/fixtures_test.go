package state_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/director/state/storetest"
	"github.com/datastream-director/datastream/plugins/record"
)

func contentOf(t *testing.T, s state.Store, prefix []byte) map[string]string {
	t.Helper()
	entries := map[string]string{}
	if err := s.Scan(t.Context(), prefix, nil, func(key, value []byte) bool {
		entries[string(key[len(prefix):])] = string(value)
		return true
	}); err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestThisFormatHasFixturesThatHoldEveryTable(t *testing.T) {
	name := fmt.Sprint("format-", state.FormatVersion)
	if !slices.Contains(storetest.Fixtures(), name+".zip") {
		t.Fatal("there are none; run make state-fixtures")
	}
	folder, export := storetest.OpenFixture(t, name+".zip"), storetest.OpenFixture(t, name+".state")
	if !maps.Equal(contentOf(t, folder, nil), contentOf(t, export, nil)) {
		t.Error("the folder and its export differ")
	}
	source, err := os.ReadFile("store.go")
	tables := regexp.MustCompile(`Table += "(\w+)"`).FindAllSubmatch(source, -1)
	if err != nil || tables == nil {
		t.Fatalf("no table is found: %v", err)
	}
	fleeting := []state.Table{"import", "staged", state.Chains} // which the next start empties
	for _, match := range tables {
		if table := state.Table(match[1]); !slices.Contains(fleeting, table) && len(contentOf(t, folder, table.Key())) == 0 {
			t.Errorf("the table %s is empty; have TestWriteStateFixtures fill it", table)
		}
	}
}

func spell(r record.Record) string {
	body, _ := r.AppendJSON(nil)
	return fmt.Sprintf("%s %s %s %s", r.Op, r.Namespace, r.Key, body)
}

func TestTheFixturesLettersAndQueueAreRead(t *testing.T) {
	storetest.EachFixture(t, func(t *testing.T, s state.Store) {
		l := storetest.Decoded[state.Letter](t, s, []byte("letter\x00"))[0]
		if stored, _ := state.GetValue(t.Context(), s, state.LetterKey(l.ID())); stored == nil || l.Target != "search" || !strings.HasSuffix(l.Reason, "unfit") ||
			spell(l.Record()) != `insert fixture.items 3 {"_id":3,"sku":"bad"}` {
			t.Errorf("the letter is %+v", l)
		}
		storetest.Decoded[state.QueueEntry](t, s, []byte("queued\x00"))
		var entries []state.QueueEntry
		err := state.QueueEntries(t.Context(), s, func(e state.QueueEntry) { entries = append(entries, e) })
		var last record.Record
		for _, e := range entries {
			_, batch, err := state.ReadQueue(t.Context(), s, "yearly", e.Number)
			records, malformed := batch.Unpack(nil)
			if err != nil || malformed != nil || len(records) != e.Records+e.Originals || e.Input != "shop" {
				t.Fatalf("%+v has %d records: %v, %v", e, len(records), err, malformed)
			}
			last = records[e.Records-1]
		}
		if err != nil || last.Container != "fixture.yearly" || string(last.ID) != "1" || spell(last) != `update fixture.items 1 {"region":"us"}` {
			t.Errorf("the queue ends with %s at %+v, %v", spell(last), last.Address, err)
		}
	})
}

func TestTheFixturesPositionsAndScheduleAreRead(t *testing.T) {
	storetest.EachFixture(t, func(t *testing.T, s state.Store) {
		count, err := state.ShardCount(t.Context(), s, "split")
		if err != nil || count != 2 {
			t.Fatalf("there are %d shards, %v", count, err)
		}
		for _, shard := range append(state.Shards("split", count), state.Shard{Input: "shop"}) {
			positions := contentOf(t, shard.Scope(s), state.Positions.Key(shard.Input))
			if positions["stream\x00"] == "" || !strings.Contains(positions["watch\x00"], "fixture.") {
				t.Errorf("%s has the positions %q", shard, positions)
			}
		}
		if tick := storetest.Decoded[time.Time](t, s, state.Ticks.Key("target", "yearly"))[0]; tick.IsZero() {
			t.Error("the schedule has no last run")
		}
	})
}
