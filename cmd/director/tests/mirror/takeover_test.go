package mirror

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"golang.org/x/sync/errgroup"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// monstacheEnv names a Monstache binary. Without one, the test writes what Monstache would have left.
const monstacheEnv = "DIRECTOR_MONSTACHE"

// spellings holds keys, by the ids that Monstache gives them.
var spellings = map[string]string{
	"65f1a2b3c4d5e6f708192a3b":             `{"$oid": "65f1a2b3c4d5e6f708192a3b"}`,
	"00112233-4455-6677-8899-aabbccddeeff": `{"$uuid": "00112233-4455-6677-8899-aabbccddeeff"}`,
	"9007199254740993":                     `9007199254740993`,
	"7007":                                 `7007.0`,
	"map[a:map[b:2 c:[1 x]] z:1]":          `{"z": 1, "a": {"c": [1, "x"], "b": 2}}`,
}

const inherited = 200

func TestTakingOverFromMonstache(t *testing.T) {
	t.Parallel()
	for strategy, name := range []string{"timestamps", "tokens"} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, setup{input: `take_over: {from: monstache, database: "${DB}_state", cluster_name: c, workers: [a]}`, target: `id: "{$sorted_key}"`})
			l.fill(inherited)
			for _, key := range spellings {
				l.insert(`{"_id": ` + key + `}`)
			}
			var w *writer
			if binary := os.Getenv(monstacheEnv); binary != "" {
				w = l.runMonstache(binary, strategy)
			} else {
				w = l.imitateMonstache(strategy)
			}
			w.await(50) // these are missed
			d := l.Start()
			d.AwaitLog("taking over from Monstache, with no copy")
			w.await(100)
			w.stop()
			e2e.Must(l.items.UpdateMany(t.Context(), bson.M{}, bson.M{"$inc": bson.M{"n": 1}}))(t)
			l.await(d, l.mirrored()...)
			if d.Stop(); strings.Contains(d.Log(), "the copy has been read") {
				t.Error("the collection was copied")
			}

			// Monstache may have lost changes long before.
			l.request(http.MethodPut, fmt.Sprintf("/DB.items/_doc/stray?version_type=external&version=%d", time.Now().Add(-time.Hour).Unix()<<32), `{}`)
			l.request(http.MethodDelete, "/DB.items/_doc/20", "")
			e2e.Contains(t, l.Run(3, "verify").Stdout, "stray")
			l.Run(0, "verify", "--repair")
			e2e.Check(t, l.holds(l.mirrored()...))
		})
	}
}

// mirrored returns what the index should hold.
func (l *lab) mirrored() (lines []string) {
	line := func(id string, found bson.Raw) string {
		return fmt.Sprintf(`items/%s {"n":%d}`, id, found.Lookup("n").AsInt64())
	}
	var documents []bson.Raw
	e2e.Check(l.t, e2e.Must(l.items.Find(l.t.Context(), bson.M{"_id": bson.M{"$lt": inherited}}))(l.t).All(l.t.Context(), &documents))
	for _, found := range documents {
		lines = append(lines, line(fmt.Sprint(found.Lookup("_id").AsInt64()), found))
	}
	for id, key := range spellings {
		lines = append(lines, line(id, e2e.Must(l.items.FindOne(l.t.Context(), document(l.t, `{"_id": `+key+`}`)).Raw())(l.t)))
	}
	return lines
}

// runMonstache returns when Monstache has been killed under live writes. Its relate gives versions from its own clock.
func (l *lab) runMonstache(binary string, strategy int) *writer {
	l.Write("monstache.toml", fmt.Sprintf(`
mongo-url = %q
elasticsearch-urls = [%q]
elasticsearch-max-seconds = 1
direct-read-namespaces = ["%[3]s.items"]
change-stream-namespaces = ["%[3]s.items"]
config-database-name = "%[3]s_state"
resume-strategy = %[4]d
cluster-name = "c"
worker = "a"
workers = ["a"]
[[relate]]
namespace = "%[3]s.items"
with-namespace = "%[3]s.items"
keep-src = true
max-depth = 1
`, l.mongo.URI, l.search.URL, l.name, strategy))
	monstache := e2e.Must(testbed.Start(exec.Command(binary, "-f", l.Path("monstache.toml"))))(l.t)
	defer monstache.Kill()
	e2e.Check(l.t, monstache.Until(e2e.Context(l.t), func(context.Context) error {
		if n := l.count(); n < inherited+len(spellings) {
			return fmt.Errorf("%d documents are indexed", n)
		}
		return nil
	}))
	w := l.startWriter()
	saved := l.mongo.Client.Database(l.name + "_state").Collection([]string{"monstache", "tokens"}[strategy])
	e2e.Check(l.t, monstache.Until(e2e.Context(l.t), func(ctx context.Context) error { return saved.FindOne(ctx, bson.M{}).Err() }))
	w.await(300)
	return w
}

// imitateMonstache indexes the documents as a direct read would by a clock that is 10 minutes fast, and saves a
// position that is past changes which were never indexed.
func (l *lab) imitateMonstache(strategy int) *writer {
	var bulk strings.Builder
	index := func(id string) {
		fmt.Fprintf(&bulk, `{"index":{"_id":%q,"version_type":"external","version":%d}}`+"\n{}\n", id, time.Now().Add(10*time.Minute).Unix()<<32|999_999_999)
	}
	for id := range inherited {
		index(fmt.Sprint(id))
	}
	for id := range spellings {
		index(id)
	}
	l.request(http.MethodPost, "/DB.items/_bulk", bulk.String())
	l.remove(`{"_id": {"$lt": 10}}`)
	w := l.startWriter()
	w.await(50)
	stream := e2e.Must(l.items.Watch(l.t.Context(), bson.A{}))(l.t)
	defer stream.Close(l.t.Context())
	stream.Next(l.t.Context())
	state := l.mongo.Client.Database(l.name + "_state")
	if strategy == 0 {
		e2e.Must(state.Collection("monstache").InsertOne(l.t.Context(), bson.M{"_id": "c:a", "ts": stream.Current.Lookup("clusterTime")}))(l.t)
	} else {
		e2e.Must(state.Collection("tokens").InsertOne(l.t.Context(), bson.M{"resumeName": "c:a", "streamID": l.name + ".items", "token": stream.Current.Lookup("_id")}))(l.t)
	}
	return w
}

// writer changes the upper half of the inherited documents without pause.
type writer struct {
	t      *testing.T
	writes atomic.Int64
	stop   func()
}

func (l *lab) startWriter() *writer {
	w, random := &writer{t: l.t}, rand.New(rand.NewPCG(1, 2))
	var stopped atomic.Bool
	var running errgroup.Group
	running.Go(func() error {
		return l.mongo.Client.UseSession(context.Background(), func(ctx context.Context) (err error) {
			for ; err == nil && !stopped.Load(); w.writes.Add(1) {
				err = l.writeOnce(ctx, bson.M{"_id": inherited/2 + random.IntN(inherited/2)}, random.IntN(4))
			}
			return err
		})
	})
	w.stop = func() {
		stopped.Store(true)
		e2e.Check(l.t, running.Wait())
	}
	l.t.Cleanup(w.stop)
	return w
}

func (l *lab) writeOnce(ctx context.Context, key bson.M, kind int) (err error) {
	switch kind {
	case 0:
		_, err = l.items.DeleteOne(ctx, key)
	case 1: // a delete, an insert and an update, all at one time
		_, err = mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (_ any, err error) {
			for _, kind := range []int{0, 2, 2} {
				if err == nil {
					err = l.writeOnce(ctx, key, kind)
				}
			}
			return nil, err
		})
	default:
		_, err = l.items.UpdateOne(ctx, key, bson.M{"$inc": bson.M{"n": 1}}, options.UpdateOne().SetUpsert(true))
	}
	return err
}

func (w *writer) await(more int64) {
	goal := w.writes.Load() + more
	e2e.Until(w.t, func() error {
		if n := w.writes.Load(); n < goal {
			return fmt.Errorf("%d of %d writes are made", n, goal)
		}
		return nil
	})
}

func TestATakeOverWithNoUsablePosition(t *testing.T) {
	t.Parallel()
	const input = `take_over: {from: monstache, database: "${DB}_state"%s}`
	l := newLabOn(t, e2e.PrivateMongo(t, testbed.MongoOptions{TinyOplog: true}), setup{input: fmt.Sprintf(input, "")})
	l.insert(`{"_id": 1, "n": 1}`)
	l.request(http.MethodPut, fmt.Sprintf("/DB.items/_doc/1?version_type=external&version=%d", time.Now().Add(10*time.Minute).Unix()<<32), `{}`)
	saved := bson.M{"_id": "default", "ts": bson.Timestamp{T: uint32(time.Now().Unix() - 60)}}
	e2e.Must(l.mongo.Client.Database(l.name+"_state").Collection("monstache").InsertOne(t.Context(), saved))(t)
	e2e.Check(t, l.mongo.RollOplog(e2e.Context(t)))
	e2e.Contains(t, l.Once(1).Stderr, "no longer reaches back to Monstache's saved position", "resume: false")

	l.configure(setup{input: "copy: false, " + fmt.Sprintf(input, ", resume_name: mistaken")})
	e2e.Contains(t, l.Once(1).Stderr, "positions are saved under", "default", "correct resume_name")
	l.configure(setup{input: fmt.Sprintf(input, ", resume: false")})
	l.sync(`items/1 {"n":1}`)
}
