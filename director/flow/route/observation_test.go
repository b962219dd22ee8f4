package route

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/batch"
	"github.com/datastream-director/datastream/director/flow/tap"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

func TestATapIsBoundedAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var open tap.Set
		pass := func(size int) {
			r := &router{workspace: pipelines.NewWorkspace("in"), batch: &batch.Batch{Records: make([]record.Record, 50)}, options: Options{Taps: open.All()}}
			for i := range r.batch.Records {
				r.batch.Records[i].Body = []byte(`"` + strings.Repeat("x", size) + `"`)
			}
			r.beginPass()
			r.report()
		}
		expect := func(what string, shown, skipped int) {
			if seen, err := open.Serve(tap.Request{ID: "a", Rate: 20}, new(config.Redactor)); err != nil || len(seen.Sightings) != shown || seen.Skipped != skipped {
				t.Errorf("%s: %d are shown and %d skipped, not %d and %d (%v)", what, len(seen.Sightings), seen.Skipped, shown, skipped, err)
			}
		}
		expect("at first", 0, 0)
		pass(1)
		pass(1)
		expect("by rate", 20, 80)
		time.Sleep(time.Second)
		pass(tap.MostBytes / 8)
		expect("by size", 8, 42)
		if time.Sleep(tap.Lease + time.Second); len(open.All()) != 0 {
			t.Error("a tap has outlasted its caller")
		}
	})
}
