package mirror

import (
	"context"
	"fmt"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// spread shards the items by zone: those below 0 are on shard0, and the others on shard1.
func (l *lab) spread() {
	l.command("admin", `{"enableSharding": "DB", "primaryShard": "shard0"}`)
	l.command("admin", `{"shardCollection": "DB.items", "key": {"zone": 1}}`)
	l.move(0, bson.MaxKey{})
}

// move takes some zones to shard1. A shard refuses while it is busy with another test's move.
func (l *lab) move(from, to any) {
	for _, command := range []bson.D{ // MongoDB 5.0 has no moveRange
		{{Key: "split", Value: l.name + ".items"}, {Key: "middle", Value: bson.M{"zone": from}}},
		{{Key: "moveChunk", Value: l.name + ".items"}, {Key: "bounds", Value: []bson.M{{"zone": from}, {"zone": to}}}, {Key: "to", Value: "shard1"}},
	} {
		e2e.Until(l.t, func() error { return l.mongo.Client.Database("admin").RunCommand(l.t.Context(), command).Err() })
	}
}

func TestAShardedCluster(t *testing.T) {
	t.Parallel()
	cluster := e2e.Must(testbed.StartCluster(e2e.Context(t), 2))(t)
	t.Cleanup(func() { cluster.Close() })

	t.Run("moves a chunk during the copy and leaves orphans", func(t *testing.T) {
		t.Parallel()
		const count = 400
		l := newLabOn(t, cluster.Mongo, setup{input: "copy_rate: 20"})
		l.spread()
		var documents []bson.M
		var want []string
		for i := range count {
			zone := i%4 - 2
			documents = append(documents, bson.M{"_id": i, "zone": zone})
			if zone != -1 || i%8 == 1 {
				want = append(want, fmt.Sprintf(`items/%d {"zone":%d}`, i, zone))
			}
		}
		e2e.Must(l.items.InsertMany(t.Context(), documents))(t)
		d := l.Start()
		l.awaitCount(d, 1)
		l.move(-1, 0)
		l.remove(`{"zone": -1, "_id": {"$mod": [8, 5]}}`)
		d.Stop()
		orphans := cluster.Shards[0].Client.Database(l.name).Collection("items")
		equal(t, "orphans", e2e.Must(orphans.CountDocuments(t.Context(), bson.M{"zone": -1}))(t), count/4)
		l.configure(setup{})
		l.sync(want...)
	})

	t.Run("changes shard keys and has one _id twice", func(t *testing.T) {
		t.Parallel()
		l := newLabOn(t, cluster.Mongo, setup{})
		l.spread()
		l.insert(`{"_id": 1, "zone": -1}`, `{"_id": 2, "zone": 1}`, `{"_id": 3, "zone": -1}`, `{"_id": 3, "zone": 1}`, `{"_id": 4, "zone": -1}`)
		d := l.Start()
		l.await(d, `items/1 {"zone":-1}`, `items/2 {"zone":1}`, `items/4 {"zone":-1}`)
		e2e.Check(t, cluster.Client.UseSession(t.Context(), func(ctx context.Context) error {
			for id, zone := range map[int]int{1: -1, 2: 1} {
				e2e.Must(l.items.UpdateOne(ctx, bson.M{"_id": id, "zone": zone}, bson.M{"$set": bson.M{"zone": -zone}}))(t)
			}
			return nil
		}))
		l.insert(`{"_id": 4, "zone": 1}`, `{"_id": 5, "zone": 1}`)
		l.await(d, `items/1 {"zone":1}`, `items/2 {"zone":-1}`, `items/4 {"zone":-1}`, `items/5 {"zone":1}`)
		d.Stop()
		letters := l.Letters()
		equal(t, "dead letters", len(letters), 2)
		for _, letter := range letters {
			e2e.Contains(t, letter.Reason, "more than one shard")
		}

		l.remove(`{"_id": {"$in": [3, 4]}, "zone": -1}`)
		l.remove(`{"_id": 5}`)
		l.sync(`items/1 {"zone":1}`, `items/2 {"zone":-1}`, `items/3 {"zone":1}`, `items/4 {"zone":1}`)
		equal(t, "dead letters once the duplicates are gone", len(l.Letters()), 0)

		l.Env = append(l.Env, "MONGO="+suite.Mongo(t).URI)
		e2e.Contains(t, l.Once(1).Stderr, "another deployment")
	})
}
