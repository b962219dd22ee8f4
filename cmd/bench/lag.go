package main

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// steadyInserts measures how long a new document takes to reach the sink.
type steadyInserts struct {
	perSecond int
	count     int
}

func (s steadyInserts) prepare(_ context.Context, l *lab) ([]contender, error) {
	s.count = l.scaled(s.count)
	return []contender{director(l, "director").enter(s.run), tunedMonstache(l).enter(s.run), monstache(l).enter(s.run)}, nil
}

func (s steadyInserts) run(ctx context.Context, l *lab, t tool) (result, error) {
	live := l.mongo.Client.Database(database).Collection("live")
	if err := live.Drop(ctx); err != nil {
		return result{}, err
	}
	since, err := nextClusterTime(ctx, l)
	if err != nil {
		return result{}, err
	}
	// Document 0 is not timed. Its arrival shows that the tool has started.
	if err := insert(ctx, live, medium, 0, 1); err != nil {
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
	lags := make([]time.Duration, s.count)
	for i := range lags {
		lags[i] = arrivals.arrivedAt(1 + i).Sub(sent[i])
	}
	slices.Sort(lags)
	r.documents, r.lag, r.sample = s.count, lags[len(lags)*99/100], arrivals.sampled()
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
