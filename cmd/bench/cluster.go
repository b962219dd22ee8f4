package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/cluster"
	"github.com/datastream-director/datastream/director/state"
)

// A crew is the directors that share a new state in MongoDB.
type crew struct {
	uri     string
	store   *state.Mongo
	members []*testbed.Process
}

func newCrew(ctx context.Context, l *lab) (*crew, error) {
	name := database + "_" + rand.Text()[:8]
	c := &crew{uri: l.mongo.URIOf(name)}
	var err error
	if c.store, err = state.OpenMongo(ctx, c.uri); err == nil {
		l.onClose(func() {
			c.store.Close()
			_ = l.mongo.Client.Database(name).Drop(context.WithoutCancel(ctx)) // it is small
		})
	}
	return c, err
}

func (c *crew) command(l *lab, j job) (*exec.Cmd, error) {
	return directorCommand(l, "director.yaml", j, "--state", c.uri)
}

// add starts a member, and waits until the work is spread over as many members as it can be.
func (c *crew) add(ctx context.Context, l *lab, j job) error {
	cmd, err := c.command(l, j)
	if err != nil {
		return err
	}
	if l.verbose {
		cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	}
	member, err := testbed.Start(cmd)
	if err != nil {
		return err
	}
	l.onClose(member.Kill)
	c.members = append(c.members, member)
	return member.Until(ctx, func(ctx context.Context) error {
		status, err := cluster.Survey(ctx, c.store)
		if err != nil || status.Cluster == nil {
			return fmt.Errorf("no director has joined: %w", err)
		}
		holders := map[string]bool{}
		for _, h := range status.Cluster.Units {
			holders[h.Member] = true
		}
		if len(status.Troubles) > 0 || len(status.Cluster.Members) < len(c.members) || len(holders) < min(len(c.members), len(status.Cluster.Units)) {
			return fmt.Errorf("the cluster is %+v, with %q", status.Cluster, status.Troubles)
		}
		return nil
	})
}

// onBothStores gives director the same work with its state in MongoDB and in a folder.
func onBothStores(m mirror) preparation {
	return func(ctx context.Context, l *lab) ([]contender, error) {
		run, err := m.prepare(ctx, l)
		member := director(l, "MongoDB")
		member.command = func(ctx context.Context, l *lab, j job) (*exec.Cmd, error) {
			c, err := newCrew(ctx, l)
			if err != nil {
				return nil, err
			}
			return c.command(l, j)
		}
		return []contender{member.enter(run), director(l, "Pebble").enter(run)}, err
	}
}

// A failover signals the member that has the work, amid steady inserts. Its pause is the longest that any of them waits.
type failover struct{ signal syscall.Signal }

func (f failover) prepare(_ context.Context, l *lab) ([]contender, error) {
	return []contender{{name: "director", absent: l.director == "", run: f.run}}, nil
}

func (f failover) run(ctx context.Context, l *lab) (result, error) {
	inserts := steadyInserts{perSecond: 1000, count: 3000}
	live, since, err := inserts.begin(ctx, l)
	if err != nil {
		return result{}, err
	}
	c, err := newCrew(ctx, l)
	arrivals := newTally(1+inserts.count, func(int) bool { return true })
	j := job{MongoURI: l.mongo.URI, Namespace: database + "." + live.Name(), Since: since, SearchURL: serveSink(l, &sink{tally: arrivals})}
	for len(c.members) < 2 && err == nil {
		err = c.add(ctx, l, j)
	}
	if err != nil {
		return result{}, err
	}
	holder, err := os.FindProcess(c.members[0].PID())
	if err != nil {
		return result{}, err
	}
	defer time.AfterFunc(time.Second, func() { _ = holder.Signal(f.signal) }).Stop() // its exit is checked below
	sent, err := inserts.write(ctx, live)
	if err != nil {
		return result{}, err
	}
	end, err := arrivals.awaitAll(ctx, c.members[1])
	if err != nil {
		return result{}, err
	}
	r := result{documents: inserts.count, elapsed: end.Sub(sent[0])}
	for i := range sent {
		r.pause = max(r.pause, arrivals.arrivedAt(1+i).Sub(sent[i]))
	}
	r.meter(c.members[1].PID())
	select {
	case <-c.members[0].Exited():
		return r, nil
	case <-ctx.Done():
		return r, fmt.Errorf("the member outlived its signal: %w", ctx.Err())
	}
}

// A sharing has members work off a backlog of inserts, with a shard each. Its CPU is that of the busiest.
type sharing struct{ count, members int }

func (s sharing) prepare(_ context.Context, l *lab) ([]contender, error) {
	s.count = l.scaled(s.count)
	return []contender{
		{name: fmt.Sprint("busiest of ", s.members), absent: l.director == "", run: s.run},
		{name: "lone director", absent: l.director == "", run: sharing{s.count, 1}.run},
	}, nil
}

func (s sharing) run(ctx context.Context, l *lab) (result, error) {
	data := dataset{shape: medium, count: s.count}
	live := l.mongo.Client.Database(database).Collection("shared")
	if err := live.Drop(ctx); err != nil {
		return result{}, err
	}
	c, err := newCrew(ctx, l)
	if err != nil {
		return result{}, err
	}
	// The sink keeps its replies back while the documents are inserted, which makes the backlog.
	var gate sync.RWMutex
	arrivals := newTally(s.count, func(int) bool { return true })
	behind := &sink{tally: arrivals}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			gate.RLock()
			defer gate.RUnlock()
		}
		behind.ServeHTTP(w, r)
	}))
	l.onClose(front.Close)
	j := job{MongoURI: l.mongo.URI, Namespace: database + "." + live.Name(), SearchURL: front.URL, Shards: s.members}
	for j.Since, err = nextClusterTime(ctx, l); len(c.members) < s.members && err == nil; {
		err = c.add(ctx, l, j)
	}
	if err != nil {
		return result{}, err
	}
	before := make([]result, s.members)
	for i, member := range c.members {
		before[i].meter(member.PID())
	}
	gate.Lock()
	err = data.fill(ctx, live, 0, data.count)
	if gate.Unlock(); err != nil {
		return result{}, err
	}
	began := time.Now()
	end, err := arrivals.awaitAll(ctx, c.members[0])
	r := result{documents: s.count, elapsed: end.Sub(began), sample: arrivals.sampled()}
	for i, member := range c.members {
		var after result
		after.meter(member.PID())
		r.cpu, r.peakPSS = max(r.cpu, after.cpu-before[i].cpu), max(r.peakPSS, after.peakPSS)
	}
	return r, err
}
