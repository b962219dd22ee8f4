package couchbase_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// A storm is a mirror under live writes. DIRECTOR_SEED chooses other ones.
type storm struct {
	*mirror
	writes atomic.Int64
	calm   func()
}

const stormSize = 1500

func newStorm(t *testing.T, properties string) *storm {
	s := &storm{mirror: newMirror(t, couchtest.Options{VBuckets: 64}, stormSize, properties)}
	random := rand.New(rand.NewPCG(e2e.Must(strconv.ParseUint(cmp.Or(os.Getenv("DIRECTOR_SEED"), "1"), 10, 64))(t), 0))
	running, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for pace := rate.NewLimiter(rate.Every(10*time.Millisecond), 10); pace.Wait(running) == nil; {
			key, n := fmt.Sprint("k", random.IntN(stormSize*3/2)), int(s.writes.Add(1))
			switch random.IntN(6) {
			case 0:
				s.Delete(key)
			case 1:
				s.Expire(key)
			default:
				s.Set(key, body(stormSize+n))
			}
		}
	})
	s.calm = func() { cancel(); writer.Wait() }
	t.Cleanup(s.calm)
	return s
}

// pass waits until the bucket has had some more writes.
func (s *storm) pass() {
	count := func() int { return int(s.writes.Load()) }
	e2e.Until(s.t, atLeast(count()+40, count))
}

// deliver waits until a new document in the vbuckets of each node has reached a target of each kind.
func (s *storm) deliver() {
	var markers []string
	for n, nodes := 0, map[int]bool{}; len(nodes) < 3; n++ {
		key := fmt.Sprint("marker", s.writes.Load(), "-", n)
		nodes[s.VBucketOf(key)%3], markers = true, append(markers, key)
		s.Set(key, body(n))
	}
	for _, key := range markers {
		s.director.Until(func() error {
			return cmp.Or(
				suite.Mongo(s.t).Client.Database(s.name).Collection("remembered").FindOne(s.t.Context(), bson.M{"_id": key}).Err(),
				suite.Search(s.t).Do(s.t.Context(), http.MethodGet, "/"+s.name+"-plain/_doc/"+key, "", nil))
		})
	}
}

func (s *storm) killDirector() {
	s.director.Kill()
	s.director = s.Start()
}

func (s *storm) killPlugins(kind string) { s.director.SignalPlugins(kind, syscall.SIGKILL) }

// interrupt strikes when the streams have sent so many more documents, and are halted within their snapshots.
func (s *storm) interrupt(documents int, strike func()) {
	sent := func() int { return s.Stats().Documents }
	before := sent()
	s.Allow(documents)
	s.director.Until(atLeast(before+documents, sent))
	s.pass()
	strike()
}

// settle ends the writes, and demands that the targets come to equal the bucket, and still do after a restart.
func (s *storm) settle() {
	s.calm()
	s.converge()
	s.director.Stop()
	s.Once(0)
	e2e.Check(s.t, s.holds(s.Documents())())
	if letters, stats := s.Letters(), s.Stats(); len(letters) > 0 || stats.BadRanges > 0 {
		s.t.Errorf("there are %d dead letters, and the server counts %+v", len(letters), stats)
	}
	s.t.Logf("all %d documents are as they should be in each target; the server counts %+v", len(s.Documents()), s.Stats())
}

func (s *storm) beginWithKills() {
	s.Allow(0)
	s.director = s.Start()
	s.interrupt(350, s.killDirector)
	s.interrupt(350, func() { s.killPlugins("input") })
	s.interrupt(350, func() { s.killPlugins("target") })
	s.interrupt(150, s.Rebalance)
	s.Allow(-1)
	s.deliver()
}

func TestMirrorsAreExactThroughFailoversThatUndoDeliveredChanges(t *testing.T) {
	s := newStorm(t, unguarded)
	s.beginWithKills()
	deliverUnreplicated := func() {
		s.HoldReplicas(true)
		s.pass()
		s.deliver()
	}

	deliverUnreplicated()
	s.Allow(0)
	s.failOver(1)
	s.interrupt(200, s.killDirector) // within the repair
	s.Allow(-1)
	s.Rebalance()

	deliverUnreplicated()
	s.director.Kill()
	s.failOver(2)
	s.pass()
	s.Rebalance()
	s.director = s.Start()

	deliverUnreplicated()
	s.failOver(0)
	s.pass()
	s.Rebalance()
	s.CutSockets()
	s.pass()
	if s.settle(); s.Stats().Rollbacks == 0 {
		t.Error("no stream was rolled back")
	}
}

func TestMirrorsAreExactWithPollingThroughFailoversAndPurges(t *testing.T) {
	s := newStorm(t, "")
	s.beginWithKills()
	s.HoldReplicas(true)
	s.pass()
	s.failOver(1)
	s.Rebalance()
	s.deliver()

	s.director.Kill()
	s.pass()
	s.PurgeTombstones()
	s.director = s.Start()
	s.pass()
	s.settle()
}
