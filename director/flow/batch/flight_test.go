package batch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/plugins/record"
)

func TestLagIsTheAgeOfTheOldestChangeAndRateIsOfTheLastSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &Flight{Meter: new(monitor.Meter)}
		expect := func(when string, lag, rate float64) {
			c := f.Meter.Read(time.Now())
			if gotLag, gotRate := max(c.Lag, f.Lag(time.Now())), c.Rate; gotLag != lag || gotRate != rate {
				t.Errorf("%s: the lag is %v and the rate %v, not %v and %v", when, gotLag, gotRate, lag, rate)
			}
		}
		depart := func(op record.Op, age time.Duration) *Batch {
			b := &Batch{Records: make([]record.Record, 10)}
			b.Records[0] = record.Record{Op: op, Time: time.Now().Add(-age).UnixMilli()}
			f.Depart(b)
			return b
		}
		copied, ahead := depart(record.Copy, time.Hour), depart(record.Insert, -time.Hour)
		time.Sleep(time.Second)
		expect("with an old document, and a change from a clock that is ahead", 1, 4)
		changed := depart(record.Update, time.Minute)
		expect("with an old change", 60, 4)
		for _, b := range []*Batch{copied, ahead, changed} {
			b.Arrive()
		}
		time.Sleep(time.Second)
		expect("just after it has arrived", 60, 6)
		time.Sleep(monitor.WindowSeconds * time.Second)
		expect("at rest", 0, 0)
	})
}
