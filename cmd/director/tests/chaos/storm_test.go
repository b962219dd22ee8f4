// Package chaos kills every process and fails every server under live writes, and then compares each document.
// DIRECTOR_SEED chooses other traffic and another order of faults.
package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"golang.org/x/time/rate"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

func newRandom(t *testing.T, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(e2e.Must(strconv.ParseUint(cmp.Or(os.Getenv("DIRECTOR_SEED"), "1"), 10, 64))(t), stream))
}

// order is a source document. No two have the same SKU.
type order struct {
	ID     int    `bson:"_id" json:"-"`
	N      int    `bson:"n" json:"n"`
	Status string `bson:"status" json:"status"`
	Region string `bson:"region" json:"region"`
	Tenant string `bson:"tenant" json:"tenant"`
	SKU    string `bson:"sku" json:"sku"`
	Lines  []int  `bson:"lines" json:"lines"`
}

// traffic writes to one collection in every way that an application does.
type traffic struct {
	collection *mongo.Collection
	random     *rand.Rand
	size, n    int
	// Only a few documents are written often, so that most lost changes are never made up for by a later one.
	hot    int
	rounds atomic.Int64
	stop   func()
}

func startTraffic(t *testing.T, collection *mongo.Collection, size int, stream uint64) *traffic {
	tr := &traffic{collection: collection, random: newRandom(t, stream), size: size, hot: 20}
	orders := make([]order, size)
	for id := range orders {
		orders[id] = tr.order(id)
	}
	e2e.Must(collection.InsertMany(t.Context(), orders))(t)
	running, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for pace := rate.NewLimiter(rate.Every(10*time.Millisecond), 1); pace.Wait(running) == nil; tr.rounds.Add(1) {
			if err := tr.round(context.WithoutCancel(running)); err != nil {
				t.Errorf("write to the source: %v", err)
			}
		}
	})
	tr.stop = func() { cancel(); writer.Wait() }
	t.Cleanup(tr.stop)
	return tr
}

func (tr *traffic) pick(choices ...string) string { return choices[tr.random.IntN(len(choices))] }

func (tr *traffic) order(id int) order {
	tr.n++
	return order{
		ID: id, N: tr.n, Status: tr.pick("live", "live", "draft"), Region: tr.pick("eu", "us", "ap"), Tenant: tr.pick("a", "b", "c", "d"),
		SKU: fmt.Sprintf("%d-%s", id, tr.pick("s", "m", "l")), Lines: tr.random.Perm(1 + tr.random.IntN(3)),
	}
}

func (tr *traffic) round(ctx context.Context) error {
	var models []mongo.WriteModel
	for range 4 {
		id := tr.random.IntN(tr.size * 5 / 4)
		if tr.random.IntN(4) == 0 {
			id %= tr.hot
		}
		for range 1 + tr.random.IntN(3) {
			models = append(models, tr.change(id)...)
		}
	}
	write := func(ctx context.Context) (any, error) { return tr.collection.BulkWrite(ctx, models) }
	if tr.random.IntN(2) == 0 {
		_, err := write(ctx)
		return err
	}
	return tr.collection.Database().Client().UseSession(ctx, func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, write)
		return err
	})
}

func (tr *traffic) change(id int) []mongo.WriteModel {
	filter, o := bson.M{"_id": id}, tr.order(id)
	remove := mongo.NewDeleteOneModel().SetFilter(filter)
	switch tr.random.IntN(6) {
	case 0:
		return []mongo.WriteModel{remove}
	case 1:
		return []mongo.WriteModel{remove, mongo.NewInsertOneModel().SetDocument(o)}
	case 2:
		return []mongo.WriteModel{mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(o).SetUpsert(true)}
	}
	fields := []bson.E{{Key: "status", Value: o.Status}, {Key: "region", Value: o.Region}, {Key: "tenant", Value: o.Tenant}, {Key: "sku", Value: o.SKU}, {Key: "lines", Value: o.Lines}}
	return []mongo.WriteModel{mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(bson.M{"$set": bson.D{{Key: "n", Value: o.N}, fields[tr.random.IntN(len(fields))]}})}
}

func (tr *traffic) orders(t *testing.T) (orders []order) {
	e2e.Check(t, e2e.Must(tr.collection.Find(t.Context(), bson.D{}))(t).All(t.Context(), &orders))
	return orders
}

// storm keeps a director running through faults.
type storm struct {
	*e2e.Project
	t        *testing.T
	director *e2e.Director
	traffic  *traffic
}

// pass waits until the source has had some more rounds of writes.
func (s *storm) pass(rounds int64) {
	until := s.traffic.rounds.Load() + rounds
	s.director.Until(func() error {
		if now := s.traffic.rounds.Load(); now < until {
			return fmt.Errorf("the source has had %d of %d rounds of writes", now, until)
		}
		return nil
	})
}

func (s *storm) killDirector() {
	s.director.Kill()
	s.director = s.Start()
}

func (s *storm) killPlugins(kind string) { s.director.SignalPlugins(kind, syscall.SIGKILL) }

// blow brings each kill together with each trouble of the target. A trouble returns the function that ends it.
func (s *storm) blow(troubles ...func() (end func())) {
	kills := []func(){s.killDirector, func() { s.killPlugins("input") }, func() { s.killPlugins("target") }}
	troubles = append(troubles, func() func() { return func() {} })
	for _, i := range newRandom(s.t, 0).Perm(len(kills) * len(troubles)) {
		s.pass(30)
		end := troubles[i/len(kills)]()
		s.pass(30)
		kills[i%len(kills)]()
		s.pass(10)
		end()
	}
}

// settle ends the writes, and demands that the target comes to hold just what it should, and still does after a restart.
func (s *storm) settle(want func() map[string]string, got func() (map[string]string, error)) {
	s.t.Helper()
	wanted := want()
	check := func() error {
		held, err := got()
		return cmp.Or(err, e2e.Compare(wanted, held))
	}
	s.director.Until(check)
	s.director.Stop()
	s.Once(0)
	e2e.Check(s.t, check())
	if letters := s.Letters(); len(letters) > 0 {
		s.t.Errorf("there are %d dead letters, such as %+v", len(letters), letters[0])
	}
	s.t.Logf("all %d documents are as they should be", len(wanted))
}
