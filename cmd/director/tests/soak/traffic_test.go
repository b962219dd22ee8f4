package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// item is a source document. A broken one becomes a dead letter.
type item struct {
	ID     int    `bson:"_id"`
	SKU    string `bson:"sku"`
	N      int    `bson:"n"`
	Status string `bson:"status"`
	Region string `bson:"region"`
	Part   int    `bson:"part"`
}

func (i item) json() string {
	return fmt.Sprintf(`{"sku":%q,"n":%d,"status":%q,"region":%q,"part":%d}`, i.SKU, i.N, i.Status, i.Region, i.Part)
}

const partCount = 1500

// A change turns one item into another. Either may be the zero item, which is none.
type change struct{ before, after item }

// A population is the model of a collection. Its size is bounded, so that the state has no reason to grow.
type population struct {
	name   string
	random *rand.Rand
	slots  []item
	// fresh gives most new items an id that was never used, so that what the state keeps of dead ones adds up.
	fresh bool
	n     int
}

// put changes the item in a slot. With another id, that is a delete and an insert.
func (p *population) put(slot, id int) change {
	before, after := p.slots[slot], item{}
	if p.n++; id > 0 {
		after = item{id, fmt.Sprint(p.name, id), p.n, "live", []string{"eu", "us"}[p.random.IntN(2)], 1 + p.random.IntN(partCount)}
		if luck := p.random.IntN(100); luck == 0 {
			after.Status = "broken"
		} else if luck < 25 {
			after.Status = "draft"
		}
	}
	p.slots[slot] = after
	return change{before, after}
}

// One slot in six is empty, at the start as ever after.
func (p *population) fill() (changes []change) {
	for slot := range p.slots {
		if p.random.IntN(6) > 0 {
			changes = append(changes, p.put(slot, slot+1))
		}
	}
	p.n += len(p.slots)
	return changes
}

func (p *population) churn(count int) (changes []change) {
	for range count {
		slot := p.random.IntN(len(p.slots))
		if p.random.IntN(4) == 0 {
			slot %= 10 // a few are hot, so that changes of one document meet in a batch
		}
		id, luck := p.slots[slot].ID, p.random.IntN(6)
		switch {
		case luck == 0:
			id = 0
		case p.fresh && (luck == 1 || id == 0 && luck > 2):
			id = p.n + 1
		case id == 0:
			id = slot + 1
		}
		changes = append(changes, p.put(slot, id))
	}
	return changes
}

func (p *population) mend() (changes []change) {
	for slot, before := range p.slots {
		if before.Status == "broken" {
			p.slots[slot].Status = "live"
			changes = append(changes, change{before, p.slots[slot]})
		}
	}
	return changes
}

func (p *population) items() map[int]item {
	items := map[int]item{}
	for _, i := range p.slots {
		items[i.ID] = i
	}
	delete(items, 0)
	return items
}

// traffic writes to every source, and keeps the model of what they hold. That is to be read only while it rests.
type traffic struct {
	t     *testing.T
	shop  *mongo.Database
	couch *couchtest.Cluster
	sites []*site

	mu                    sync.Mutex
	mongoDown             bool
	orders, parts, bucket *population
	objects, lines        map[string]string // the events, by SKU
	halfLine              string
	changes               atomic.Int64
}

func (s *soak) newTraffic() *traffic {
	populate := func(name string, size int, fresh bool, stream uint64) *population {
		return &population{name: name, random: rand.New(rand.NewPCG(s.seed, stream)), slots: make([]item, size), fresh: fresh}
	}
	tr := &traffic{
		t: s.t, shop: s.mongo.Client.Database("shop"), couch: s.couch, sites: s.sites(), objects: map[string]string{}, lines: map[string]string{},
		orders: populate("order", 4000, true, 1), parts: populate("part", partCount, false, 2), bucket: populate("item", 3000, true, 3),
	}
	e2e.Check(s.t, tr.writeAll((*population).fill))
	return tr
}

// start writes until stop is called.
func (tr *traffic) start() (stop func()) {
	running, cancel := context.WithCancel(tr.t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for tick := time.Tick(600 * time.Millisecond); running.Err() == nil; <-tick {
			tr.burst()
		}
	})
	halt := func() { cancel(); writer.Wait() }
	tr.t.Cleanup(halt)
	return func() {
		halt()
		e2e.Check(tr.t, tr.writeLines(0))
	}
}

// burst writes a little to every source.
func (tr *traffic) burst() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	var err error
	if !tr.mongoDown {
		err = errors.Join(tr.writeMongo("orders", tr.orders.churn(30)), tr.writeMongo("parts", tr.parts.churn(4)))
	}
	tr.writeCouch(tr.bucket.churn(24))
	tr.writeObject(4)
	if err = errors.Join(err, tr.writeLines(6)); err != nil && tr.t.Context().Err() == nil {
		tr.t.Errorf("write to the sources: %v", err)
	}
}

// between runs f between two bursts.
func (tr *traffic) between(f func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	f()
}

// mend repairs every broken document, which clears its dead letter.
func (tr *traffic) mend() {
	tr.adoptBucket()
	e2e.Check(tr.t, tr.writeAll((*population).mend))
}

func (tr *traffic) writeAll(changes func(*population) []change) error {
	tr.writeCouch(changes(tr.bucket))
	return errors.Join(tr.writeMongo("parts", changes(tr.parts)), tr.writeMongo("orders", changes(tr.orders)))
}

func (tr *traffic) writeMongo(collection string, changes []change) error {
	var models []mongo.WriteModel
	for _, c := range changes {
		filter := bson.M{"_id": c.before.ID}
		switch after := c.after; {
		case c.before.ID != after.ID || after.ID == 0:
			if models = append(models, mongo.NewDeleteOneModel().SetFilter(filter)); after.ID > 0 {
				models = append(models, mongo.NewInsertOneModel().SetDocument(after))
			}
		case after.N%3 == 0:
			models = append(models, mongo.NewReplaceOneModel().SetFilter(filter).SetReplacement(after))
		default:
			fields := bson.M{"n": after.N, "status": after.Status, "region": after.Region, "part": after.Part}
			models = append(models, mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(bson.M{"$set": fields}))
		}
	}
	if len(models) == 0 {
		return nil
	}
	tr.changes.Add(int64(len(changes)))
	write := func(ctx context.Context) (any, error) { return tr.shop.Collection(collection).BulkWrite(ctx, models) }
	if len(models) > 100 || changes[0].after.N%4 > 0 {
		_, err := write(tr.t.Context())
		return err
	}
	return tr.shop.Client().UseSession(tr.t.Context(), func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, write)
		return err
	})
}

// inBucket is an item as Couchbase holds it. The index refuses a broken one, whose part is no number.
func inBucket(i item) string {
	if i.Status == "broken" {
		return fmt.Sprintf(`{"sku":%q,"status":"broken","region":%q,"part":"none"}`, i.SKU, i.Region)
	}
	return i.json()
}

func (tr *traffic) writeCouch(changes []change) {
	tr.changes.Add(int64(len(changes)))
	for _, c := range changes {
		if c.before.ID != c.after.ID {
			tr.couch.Delete(c.before.SKU)
		}
		if c.after.ID > 0 {
			tr.couch.Set(c.after.SKU, inBucket(c.after))
		}
	}
}

// adoptBucket writes again what failovers have undone, so that the bucket equals its model.
func (tr *traffic) adoptBucket() {
	held := tr.couch.Documents()
	for _, i := range tr.bucket.items() {
		if held[i.SKU] != inBucket(i) {
			tr.couch.Set(i.SKU, inBucket(i))
		}
		delete(held, i.SKU)
	}
	for key := range held {
		tr.couch.Delete(key)
	}
}

// events returns new lines of JSON, which it adds to a model.
func (tr *traffic) events(model map[string]string, name string, count int) string {
	var text strings.Builder
	for range count {
		sku := fmt.Sprint(name, len(model))
		model[sku] = fmt.Sprintf(`{"sku":%q,"n":%d}`, sku, len(model))
		text.WriteString(model[sku] + "\n")
	}
	tr.changes.Add(int64(count))
	return text.String()
}

func (tr *traffic) writeObject(count int) {
	key, text := fmt.Sprint("objects/", len(tr.objects)), tr.events(tr.objects, "object", count)
	for _, site := range tr.sites {
		site.oss.Put(key, text)
	}
}

// writeLines leaves its last line half written, and ends the one before.
func (tr *traffic) writeLines(count int) (err error) {
	const linesPerFile = 120
	name := func() string { return fmt.Sprintf("%06d.jsonl", (len(tr.lines)-1)/linesPerFile) }
	write := func(text string) {
		for _, site := range tr.sites {
			err = errors.Join(err, site.appendTo(name(), text))
		}
	}
	write(tr.halfLine)
	text := tr.events(tr.lines, "line", count)
	cut := max(len(text)-9, 0)
	write(text[:cut])
	tr.halfLine = text[cut:]
	return err
}
