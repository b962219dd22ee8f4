package main

import (
	"context"
	"time"
)

// A mirror is the work of getting one data set into the sink.
type mirror struct {
	data     dataset
	backlog  bool          // read it from the change stream, not by a copy
	reshape  bool          // see [job]
	scripted bool          // see [job]
	byRegion bool          // see [job]
	outage   time.Duration // how long the sink is away, part of the way through
}

// A variant is a mirror with a name to report it under.
type variant struct {
	name string
	mirror
}

// besideMonstache gives director and Monstache the same work.
func besideMonstache(m mirror) preparation {
	return func(ctx context.Context, l *lab) ([]contender, error) {
		run, err := m.prepare(ctx, l)
		return []contender{director(l, "director").enter(run), monstache(l).enter(run)}, err
	}
}

// besideItself gives director different work.
func besideItself(variants ...variant) preparation {
	return func(ctx context.Context, l *lab) ([]contender, error) {
		var contenders []contender
		for _, v := range variants {
			run, err := v.prepare(ctx, l)
			if err != nil {
				return nil, err
			}
			contenders = append(contenders, director(l, v.name).enter(run))
		}
		return contenders, nil
	}
}

func (m mirror) prepare(ctx context.Context, l *lab) (race, error) {
	data := m.data.scaled(l)
	since, err := data.load(ctx, l, m.backlog)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, l *lab, t tool) (result, error) {
		arrivals := newTally(data.count, func(n int) bool { return !m.reshape || !isDraft(n) })
		j := job{
			MongoURI: l.mongo.URI, Namespace: data.namespace(), Reshape: m.reshape, Scripted: m.scripted, ByRegion: m.byRegion,
			SearchURL: serveSink(l, &sink{tally: arrivals, outage: l.scaledTime(m.outage)}),
		}
		if m.backlog {
			j.Since = since
		}
		cmd, err := t.command(ctx, l, j)
		if err != nil {
			return result{}, err
		}
		r, err := l.observe(ctx, cmd, arrivals.awaitAll)
		r.documents, r.sample = data.count, arrivals.sampled()
		return r, err
	}, nil
}
