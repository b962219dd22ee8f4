package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

const vbuckets = 1024

// A backfill is the work of reading a whole bucket of medium documents. The
// bucket is on the DCP test server, which runs in this process.
type backfill struct {
	count  int
	access couchtest.Access
}

func (b *backfill) load(l *lab) error {
	cluster, err := couchtest.Start(couchtest.Options{VBuckets: vbuckets})
	if err != nil {
		return err
	}
	l.onClose(cluster.Close)
	b.count, b.access = l.scaled(b.count), cluster.Access()
	// The bodies repeat, because encoding each afresh would take longer than all the runs.
	bodies := make([]string, min(b.count, 10_000))
	for n := range bodies {
		body, err := bson.MarshalExtJSON(medium.document(n), false, false)
		if err != nil {
			return err
		}
		// A key takes the place of the first field, _id.
		_, rest, _ := strings.Cut(string(body), "},")
		bodies[n] = "{" + rest
	}
	for n := range b.count {
		cluster.Set(documentID(n).Hex(), bodies[n%len(bodies)])
	}
	return nil
}

func (b backfill) besideBareConsumer(_ context.Context, l *lab) ([]contender, error) {
	err := b.load(l)
	return []contender{b.director(l, "director", 0, nil), {name: "bare consumer", run: b.discard}}, err
}

func (b backfill) besideTrendyol(_ context.Context, l *lab) ([]contender, error) {
	err := b.load(l)
	peer := contender{name: "go-dcp-elasticsearch", absent: l.trendyol == "", run: b.runner(0, nil, func(l *lab, url string) (*exec.Cmd, error) {
		dir, err := writeConfig(l, "config.yml", struct {
			couchtest.Access
			SearchURL string
		}{b.access, url})
		cmd := exec.Command(l.trendyol)
		cmd.Dir = dir
		return cmd, err
	})}
	return []contender{b.director(l, "director", 0, nil), peer}, err
}

func (b backfill) throughOutage(_ context.Context, l *lab) ([]contender, error) {
	err := b.load(l)
	return []contender{b.director(l, "outage", l.scaledTime(15*time.Second), nil), b.director(l, "no outage", 0, nil)}, err
}

func (b backfill) thenIdle(_ context.Context, l *lab) ([]contender, error) {
	err := b.load(l)
	return []contender{b.director(l, "director", 0, judgeIdleness)}, err
}

// A sequel runs once all documents have arrived.
type sequel func(context.Context, *testbed.Process) error

func (b backfill) director(l *lab, name string, outage time.Duration, afterwards sequel) contender {
	return contender{name: name, absent: l.director == "", run: b.runner(outage, afterwards, func(l *lab, url string) (*exec.Cmd, error) {
		return directorCommand(l, "couchbase.yaml", struct{ Properties, SearchURL string }{b.access.Properties(), url})
	})}
}

func (b backfill) runner(outage time.Duration, afterwards sequel, command func(l *lab, sinkURL string) (*exec.Cmd, error)) func(context.Context, *lab) (result, error) {
	return func(ctx context.Context, l *lab) (result, error) {
		arrivals := newTally(b.count, func(int) bool { return true })
		cmd, err := command(l, serveSink(l, &sink{tally: arrivals, outage: outage}))
		if err != nil {
			return result{}, err
		}
		r, err := l.observe(ctx, cmd, func(ctx context.Context, process *testbed.Process) (time.Time, error) {
			end, err := arrivals.awaitAll(ctx, process)
			if err == nil && afterwards != nil {
				err = afterwards(ctx, process)
			}
			return end, err
		})
		r.documents, r.sample = b.count, arrivals.sampled()
		return r, err
	}
}

// judgeIdleness prints the share of a core that all of a tool's processes use
// with nothing to do, and fails if that is too much.
func judgeIdleness(ctx context.Context, process *testbed.Process) error {
	const span, most = 9 * time.Second, 1.0
	r, err := idling(span)(ctx, nil, process)
	if err != nil {
		return err
	}
	percent, _ := share.of(r)
	if fmt.Printf("  idle for %s: %.2f%% of a core\n", span, percent); percent >= most {
		return fmt.Errorf("that is not under %g%%", most)
	}
	return nil
}
