package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/datastream-director/datastream/cmd/internal/osstest"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A bucket is objects of JSON lines on their way from OSS to the sink. The
// server runs in this process, and so shares the cores with each contender.
type bucket struct {
	objects int
	// An object is a block of lines, repeated.
	lines, repeat int
	gzipped       bool
	latency       time.Duration

	blocks [][]byte
}

func (b bucket) besidePlainLoop(_ context.Context, l *lab) ([]contender, error) {
	err := b.fill(l)
	return []contender{b.byDirector(l, "director"), {name: "plain loop", run: b.byPlainLoop}}, err
}

// besideATenth compares an object with one a tenth of its size.
func (b bucket) besideATenth(_ context.Context, l *lab) ([]contender, error) {
	if err := b.fill(l); err != nil {
		return nil, err
	}
	tenth := b
	tenth.repeat = max(b.repeat/10, 1)
	size := func(b bucket) string { return humanize.Bytes(uint64(b.repeat * len(b.blocks[0]))) }
	return []contender{b.byDirector(l, size(b)), tenth.byDirector(l, size(tenth))}, nil
}

func (b *bucket) fill(l *lab) error {
	if b.repeat > 1 {
		b.repeat = max(1, int(float64(b.repeat)*l.scale))
	} else {
		b.objects = l.scaled(b.objects)
	}
	lines, err := distinctLines(b.objects * b.lines)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(lines, b.lines) {
		block := bytes.Join(chunk, nil)
		if b.gzipped {
			if block, err = gzipped(block); err != nil {
				return err
			}
		}
		b.blocks = append(b.blocks, block)
	}
	return nil
}

// start returns a server that holds the objects and their notifications.
func (b bucket) start(l *lab) *osstest.Server {
	server := osstest.Start(osstest.Options{Latency: b.latency})
	l.onClose(server.Close)
	for n := range b.objects {
		server.Notify(server.Store(fmt.Sprint("orders/", n), osstest.Object{Data: b.blocks[n%len(b.blocks)], Repeat: b.repeat}))
	}
	return server
}

// serve starts that server and a sink.
func (b bucket) serve(l *lab) (server *osstest.Server, arrivals *tally, searchURL string) {
	arrivals = newTally(b.objects*b.lines*b.repeat, func(int) bool { return true })
	return b.start(l), arrivals, serveSink(l, &sink{tally: arrivals, number: inOrderOfArrival(arrivals.want)})
}

func (b bucket) byDirector(l *lab, name string) contender {
	return contender{name: name, absent: l.director == "", run: func(ctx context.Context, l *lab) (result, error) {
		server, arrivals, searchURL := b.serve(l)
		cmd, err := directorCommand(l, "oss.yaml", struct{ Properties, SearchURL string }{server.Properties(), searchURL})
		if err != nil {
			return result{}, err
		}
		r, err := l.observe(ctx, cmd, func(ctx context.Context, process *testbed.Process) (time.Time, error) {
			if _, err := arrivals.awaitAll(ctx, process); err != nil {
				return time.Time{}, err
			}
			err := process.Until(ctx, func(context.Context) error {
				if left := server.Queue().Left; left > 0 {
					return fmt.Errorf("%d messages are left", left)
				}
				return nil
			})
			return time.Now(), err
		})
		r.documents = arrivals.want
		return r, err
	}}
}

// inOrderOfArrival numbers ids that are hashes, and so hold no number.
func inOrderOfArrival(count int) func(id []byte) (int, bool) {
	var mu sync.Mutex
	numbers, seed := make(map[uint64]int, count), maphash.MakeSeed()
	return func(id []byte) (int, bool) {
		hash := maphash.Bytes(seed, id)
		mu.Lock()
		defer mu.Unlock()
		n, seen := numbers[hash]
		if !seen {
			n = len(numbers)
			numbers[hash] = n
		}
		return n, len(id) > 0
	}
}
