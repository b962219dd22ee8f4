package flow

import (
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

func TestLagIsTheAgeOfTheOldestChangeAndRateIsOfTheLastSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &flight{meter: new(meter)}
		expect := func(when string, lag, rate float64) {
			c := f.meter.read(time.Now())
			if gotLag, gotRate := max(c.Lag, f.lag(time.Now())), c.Rate; gotLag != lag || gotRate != rate {
				t.Errorf("%s: the lag is %v and the rate %v, not %v and %v", when, gotLag, gotRate, lag, rate)
			}
		}
		depart := func(op record.Op, age time.Duration) *batch {
			b := &batch{records: make([]record.Record, 10)}
			b.records[0] = record.Record{Op: op, Time: time.Now().Add(-age).UnixMilli()}
			f.depart(b)
			return b
		}
		copied, ahead := depart(record.Copy, time.Hour), depart(record.Insert, -time.Hour)
		time.Sleep(time.Second)
		expect("with an old document, and a change from a clock that is ahead", 1, 4)
		changed := depart(record.Update, time.Minute)
		expect("with an old change", 60, 4)
		for _, b := range []*batch{copied, ahead, changed} {
			b.arrive()
		}
		time.Sleep(time.Second)
		expect("just after it has arrived", 60, 6)
		time.Sleep(windowSeconds * time.Second)
		expect("at rest", 0, 0)
	})
}

func TestATapIsBoundedAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open taps
		pass := func(size int) {
			r := &router{workspace: pipelines.NewWorkspace("in"), batch: &batch{records: make([]record.Record, 50)}, options: routeOptions{taps: open.all()}}
			for i := range r.batch.records {
				r.batch.records[i].Body = []byte(`"` + strings.Repeat("x", size) + `"`)
			}
			r.beginPass()
			r.report()
		}
		expect := func(what string, shown, skipped int) {
			if seen, err := open.serve(Tap{ID: "a", Rate: 20}, new(config.Redactor)); err != nil || len(seen.Sightings) != shown || seen.Skipped != skipped {
				t.Errorf("%s: %d are shown and %d skipped, not %d and %d (%v)", what, len(seen.Sightings), seen.Skipped, shown, skipped, err)
			}
		}
		expect("at first", 0, 0)
		pass(1)
		pass(1)
		expect("by rate", 20, 80)
		time.Sleep(time.Second)
		pass(tapBytes / 8)
		expect("by size", 8, 42)
		if time.Sleep(tapLease + time.Second); len(open.all()) != 0 {
			t.Error("a tap has outlasted its caller")
		}
	})
}

func TestMergeMakesOneOfShards(t *testing.T) {
	shard := func(c Component, input string) Status {
		c.Name, c.Records, c.Rate, c.Counters = "shop", Records{In: 3, Written: 2}, 1.5, map[string]uint64{"own": 1}
		return Status{Inputs: []Component{c, {Name: input}}, Routes: []Route{{Name: "all", Inputs: []string{input}, In: 3}}, DeadLetters: Stock{1, 10, 100}}
	}
	first := shard(Component{Condition: Copying, Lag: 9, Progress: &Progress{Done: 1, Total: 4}}, "z")
	whole := Merge(first, shard(Component{Condition: Failing, Trouble: "away", Lag: 2}, "a"))
	want := Status{
		Inputs: []Component{{Name: "a"}, {
			Name: "shop", Condition: Failing, Trouble: "away", Records: Records{In: 6, Written: 4}, Rate: 3, Lag: 9,
			Counters: map[string]uint64{"own": 2}, Progress: &Progress{Done: 1, Total: 4},
		}, {Name: "z"}},
		Routes: []Route{{Name: "all", Inputs: []string{"a", "z"}, In: 6}}, Targets: []Component{}, DeadLetters: Stock{2, 20, 100},
	}
	if !reflect.DeepEqual(whole, want) || first.Inputs[0].Counters["own"] != 1 {
		t.Errorf("got  %+v\nwant %+v", whole, want)
	}
}
