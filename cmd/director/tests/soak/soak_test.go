// Package soak runs mixed traffic through every input and target for a long time, under random faults. It runs only
// when it is given a duration, as by make soak.
//
// Two directors read the same sources into targets of their own. Both meet every outage. The battered one is also
// killed, and has its disk filled. The steady one never is, so that what it leaks adds up.
//
// The soak goes in rounds, and compares everything after each: in a bounded set of documents, a later write would
// otherwise soon make up for a lost one. A seed fixes the changes and the faults, but not how they interleave.
package soak

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

var (
	duration = flag.Duration("duration", 0, "how long to soak")
	seed     = flag.Uint64("seed", 0, "chooses the traffic and the faults; unset, it is random")
	calm     = flag.Duration("calm", 10*time.Second, "the mean time from the end of one fault to the next")
)

const faultsPerRound = 3

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

type soak struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand // for the faults
	began  time.Time

	mongo  *testbed.Mongo
	couch  *couchtest.Cluster
	search *testbed.Search
	proxy  *e2e.Proxy

	traffic          *traffic
	battered, steady *site
}

func TestSoak(t *testing.T) {
	if *duration == 0 {
		t.Skip("make soak runs this")
	}
	s := newSoak(t, cmp.Or(*seed, 1+rand.Uint64N(1e9)))
	troubles, blows := newDeck(s.random, s.troubles()), newDeck(s.random, s.blows())
	var usage history
	for round := 1; round <= fewestSamples || time.Since(s.began) < *duration; round++ {
		stop := s.traffic.start()
		for range faultsPerRound {
			s.strike(troubles.draw(), blows.draw())
		}
		stop()
		compared := s.settle()
		usage = append(usage, s.measure())
		s.logf("round %d is exact in %d documents; %v", round, compared, usage[round-1])
	}

	s.traffic.mend()
	s.settle()
	for _, site := range s.sites() {
		s.logf("director verify finds the %s director exact in %d documents", site.name, site.verify())
		site.director.Stop()
		site.inspectLog()
	}
	s.checkFlat(usage)
	s.logf("%d changes, under %v and %v", s.traffic.changes.Load(), troubles.drawn, blows.drawn)
}

func newSoak(t *testing.T, seed uint64) *soak {
	t.Logf("seed %d", seed)
	t.Cleanup(func() {
		t.Logf("to repeat this: make soak ARGS='-seed %d -duration %v -calm %v'", seed, *duration, *calm)
	})
	small := mountDisk(t)
	s := &soak{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), search: suite.Search(t),
		mongo: e2e.PrivateMongo(t, testbed.MongoOptions{}), couch: e2e.Must(couchtest.Start(couchtest.Options{VBuckets: 16}))(t),
	}
	t.Cleanup(s.couch.Close)
	s.proxy = e2e.NewProxy(t, s.search.URL)
	s.battered, s.steady = s.newSite("battered", small), s.newSite("steady", disk(t.TempDir()))
	s.traffic = s.newTraffic()
	for _, site := range s.sites() {
		site.Run(0, "lint")
		site.start()
	}
	s.began = time.Now()
	return s
}

func (s *soak) sites() []*site { return []*site{s.battered, s.steady} }

func (s *soak) logf(format string, args ...any) {
	s.t.Helper()
	s.t.Logf("%v: "+format, append([]any{time.Since(s.began).Round(time.Second)}, args...)...)
}

// pause lets a random time of up to most go by.
func (s *soak) pause(most time.Duration) {
	time.Sleep(time.Duration(s.random.Float64() * float64(most)))
}

// strike brings a blow during a trouble, or while director catches up after it.
func (s *soak) strike(trouble card[trouble], blow card[blow]) {
	s.pause(2 * *calm)
	if s.random.IntN(3) == 0 {
		s.logf("%s, and then %s", trouble.name, blow.name)
		end := trouble.play()
		s.pause(6 * time.Second)
		end()
		s.traffic.burst()
		s.pause(100 * time.Millisecond)
		blow.play()
		return
	}
	s.logf("%s, and meanwhile %s", trouble.name, blow.name)
	end := trouble.play()
	s.pause(4 * time.Second)
	s.traffic.burst()
	s.pause(30 * time.Millisecond)
	blow.play()
	s.pause(4 * time.Second)
	end()
}

// A deck gives each of its cards once, in random order, before it gives any again.
type deck[T any] struct {
	random *rand.Rand
	cards  map[string]T
	left   []string
	drawn  map[string]int
}

type card[T any] struct {
	name string
	play T
}

func newDeck[T any](random *rand.Rand, cards map[string]T) *deck[T] {
	return &deck[T]{random: random, cards: cards, drawn: map[string]int{}}
}

func (d *deck[T]) draw() card[T] {
	if len(d.left) == 0 {
		d.left = slices.Sorted(maps.Keys(d.cards))
	}
	at := d.random.IntN(len(d.left))
	name := d.left[at]
	d.left = slices.Delete(d.left, at, at+1)
	d.drawn[name]++
	return card[T]{name, d.cards[name]}
}
