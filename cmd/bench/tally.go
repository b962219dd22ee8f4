package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// A tally knows which documents have arrived at the sink, and when each first did.
type tally struct {
	start  time.Time
	wanted func(n int) bool
	want   int

	mu       sync.Mutex
	arrivals []time.Duration // after start, by document number; 0 until it arrives
	distinct int
	latest   time.Time
	sample   sample
	fault    error
}

// newTally expects those of the documents numbered below count that are wanted.
func newTally(count int, wanted func(n int) bool) *tally {
	t := &tally{start: time.Now(), arrivals: make([]time.Duration, count)}
	t.expect(wanted)
	return t
}

// expect forgets what has arrived, and waits for the documents that are wanted now.
func (t *tally) expect(wanted func(n int) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wanted, t.want, t.distinct, t.sample = wanted, 0, 0, sample{}
	for n := range t.arrivals {
		if t.arrivals[n] = 0; wanted(n) {
			t.want++
		}
	}
}

// record takes the documents of one request.
func (t *tally) record(numbers []int, bodies sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	elapsed := now.Sub(t.start)
	for _, n := range numbers {
		switch {
		case n >= len(t.arrivals) || !t.wanted(n):
			t.fault = fmt.Errorf("document %d should not have arrived", n)
		case t.arrivals[n] == 0:
			t.arrivals[n], t.latest = elapsed, now
			t.distinct++
		}
	}
	maps.Copy(t.sample, bodies)
}

// fail ends the run.
func (t *tally) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fault = err
}

func (t *tally) status() (distinct int, latest time.Time, fault error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.distinct, t.latest, t.fault
}

// await waits for count distinct documents, and says when the latest arrived.
func (t *tally) await(ctx context.Context, sender *testbed.Process, count int) (time.Time, error) {
	err := sender.Until(ctx, func(context.Context) error {
		if distinct, _, fault := t.status(); fault == nil && distinct < count {
			return fmt.Errorf("%d of %d documents have arrived", distinct, count)
		}
		return nil
	})
	if err != nil {
		return time.Time{}, err
	}
	_, latest, fault := t.status()
	return latest, fault
}

func (t *tally) awaitAll(ctx context.Context, sender *testbed.Process) (time.Time, error) {
	return t.await(ctx, sender, t.want)
}

func (t *tally) arrivedAt(n int) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.start.Add(t.arrivals[n])
}

func (t *tally) sampled() sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.sample)
}

// sampleSize is how many of the first documents have their bodies kept.
const sampleSize = 100

// A sample holds JSON bodies by document number. It shows that the contenders
// did the same work.
type sample map[int][]byte

// agreesWith ignores the order of keys and the spelling of values.
func (s sample) agreesWith(reference sample) error {
	for n, body := range reference {
		var got, want any
		if json.Unmarshal(s[n], &got) != nil || json.Unmarshal(body, &want) != nil || !reflect.DeepEqual(got, want) {
			return fmt.Errorf("document %d is\n%s\nand not\n%s", n, s[n], body)
		}
	}
	return nil
}
