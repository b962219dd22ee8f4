package main

import (
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

const brandCount = 5000

// ofFlagship picks the products of brand 0. The others are spread over the rest.
func ofFlagship(n int) bool { return n%2 == 0 }

func productDocument(n int) any {
	brandNumber := 0
	if !ofFlagship(n) {
		brandNumber = 1 + n/2%(brandCount-1)
	}
	return struct {
		Order order         `bson:",inline"`
		Brand bson.ObjectID `bson:"brand_id"`
	}{medium.document(n).(order), documentID(brandNumber)}
}

func brandDocument(n int) any {
	return bson.D{{Key: "_id", Value: documentID(n)}, {Key: "name", Value: fmt.Sprint("Brand ", n)}, {Key: "city", Value: cities[n%len(cities)]}}
}

// A catalogue is the work of embedding each product's brand: by a lookup in director, and by findId and relate in Monstache.
type catalogue struct {
	products int
	rename   bool // time only what follows the renaming of the brand that has half of them
}

func (c catalogue) prepare(ctx context.Context, l *lab) ([]contender, error) {
	products, brands := dataset{shape: product, count: c.products}.scaled(l), dataset{shape: brand, count: brandCount}
	for _, data := range []dataset{products, brands} {
		if _, err := data.load(ctx, l, false); err != nil {
			return nil, err
		}
	}
	db := l.mongo.Client.Database(database)
	_, err := db.Collection(products.name()).Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.M{"brand_id": 1}}) // for relate
	name := func(ctx context.Context, name string) error {
		_, err := db.Collection(brands.name()).UpdateByID(ctx, documentID(0), bson.M{"$set": bson.M{"name": name}})
		return err
	}
	run := func(ctx context.Context, l *lab, t tool) (result, error) {
		if err := name(ctx, "Flagship"); err != nil {
			return result{}, err
		}
		arrivals := newTally(products.count, func(int) bool { return true })
		cmd, err := t.command(ctx, l, job{MongoURI: l.mongo.URI, Namespace: products.namespace(), Brands: brands.name(), SearchURL: serveSink(l, &sink{tally: arrivals})})
		if err != nil {
			return result{}, err
		}
		var copied result
		var renamed, end time.Time
		r, err := l.observe(ctx, cmd, func(ctx context.Context, process *testbed.Process) (_ time.Time, err error) {
			if end, err = arrivals.awaitAll(ctx, process); err != nil || !c.rename {
				return end, err
			}
			copied.meter(process.PID())
			arrivals.expect(ofFlagship)
			renamed = time.Now()
			if err = name(ctx, "Renamed"); err == nil {
				end, err = arrivals.awaitAll(ctx, process)
			}
			return end, err
		})
		if r.documents, r.sample = arrivals.want, arrivals.sampled(); c.rename {
			r.elapsed, r.cpu = end.Sub(renamed), r.cpu-copied.cpu
		}
		return r, err
	}
	return []contender{director(l, "director").enter(run), monstache(l).enter(run)}, err
}
