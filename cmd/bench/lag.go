package main

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// steadyInserts measures how long a new document takes to reach the sink.
type steadyInserts struct {
	perSecond int
	count     int
}

func (s steadyInserts) prepare(_ context.Context, l *lab) ([]contender, error) {
	s.count = l.scaled(s.count)
	return []contender{
		director(l, "director").enter(s.run), tunedMonstache(l, 20).enter(s.run), tunedMonstache(l, 1).enter(s.run),
		monstache(l).enter(s.run), {name: "bare stream", run: s.watch},
	}, nil
}

// watch only reads the change stream, and sends nothing. It shows the part of the lag that is the server's.
func (s steadyInserts) watch(ctx context.Context, l *lab) (result, error) {
	live, since, err := s.begin(ctx, l)
	if err != nil {
		return result{}, err
	}
	stream, err := live.Watch(ctx, mongo.Pipeline{}, options.ChangeStream().SetStartAtOperationTime(&bson.Timestamp{T: uint32(since >> 32), I: uint32(since)}))
	if err != nil {
		return result{}, err
	}
	defer stream.Close(ctx)
	var sent, arrived []time.Time
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for len(arrived) <= s.count && stream.Next(ctx) {
			arrived = append(arrived, time.Now())
		}
		return stream.Err()
	})
	group.Go(func() (err error) {
		sent, err = s.write(ctx, live)
		return err
	})
	if err := group.Wait(); err != nil {
		return result{}, err
	}
	return result{documents: s.count, elapsed: arrived[s.count].Sub(sent[0]), lag: lagOf(sent, func(n int) time.Time { return arrived[n] })}, nil
}

// lagOf returns the 99th percentile for documents 1 and up.
func lagOf(sent []time.Time, arrivedAt func(n int) time.Time) time.Duration {
	lags := make([]time.Duration, len(sent))
	for i := range lags {
		lags[i] = arrivedAt(1 + i).Sub(sent[i])
	}
	slices.Sort(lags)
	return lags[len(lags)*99/100]
}

// begin makes a collection that holds only document 0, which is not timed: its arrival shows that a tool has started.
func (s steadyInserts) begin(ctx context.Context, l *lab) (*mongo.Collection, clusterTime, error) {
	live := l.mongo.Client.Database(database).Collection("live")
	if err := live.Drop(ctx); err != nil {
		return nil, 0, err
	}
	since, err := nextClusterTime(ctx, l)
	if err != nil {
		return nil, 0, err
	}
	return live, since, insert(ctx, live, medium, 0, 1)
}

func (s steadyInserts) run(ctx context.Context, l *lab, t tool) (result, error) {
	live, since, err := s.begin(ctx, l)
	if err != nil {
		return result{}, err
	}
	arrivals := newTally(1+s.count, func(int) bool { return true })
	cmd, err := t.command(ctx, l, job{
		MongoURI: l.mongo.URI, Namespace: database + "." + live.Name(), Since: since,
		SearchURL: serveSink(l, &sink{tally: arrivals}),
	})
	if err != nil {
		return result{}, err
	}

	var sent []time.Time
	r, err := l.observe(ctx, cmd, func(ctx context.Context, process *testbed.Process) (end time.Time, err error) {
		if _, err = arrivals.await(ctx, process, 1); err != nil {
			return end, err
		}
		if sent, err = s.write(ctx, live); err != nil {
			return end, err
		}
		return arrivals.awaitAll(ctx, process)
	})
	if err != nil {
		return result{}, err
	}
	r.documents, r.lag, r.sample = s.count, lagOf(sent, arrivals.arrivedAt), arrivals.sampled()
	return r, nil
}

// write inserts documents 1 to count and returns when each was sent. Each
// insert carries all that have fallen due, so a slow one does not lower the rate.
func (s steadyInserts) write(ctx context.Context, live *mongo.Collection) ([]time.Time, error) {
	pace := time.NewTicker(time.Millisecond)
	defer pace.Stop()
	sent := make([]time.Time, 0, s.count)
	for start := time.Now(); len(sent) < s.count; <-pace.C {
		now := time.Now()
		due := min(s.count, int(now.Sub(start).Seconds()*float64(s.perSecond)))
		if due == len(sent) {
			continue
		}
		if err := insert(ctx, live, medium, 1+len(sent), 1+due); err != nil {
			return nil, err
		}
		for len(sent) < due {
			sent = append(sent, now)
		}
	}
	return sent, nil
}
