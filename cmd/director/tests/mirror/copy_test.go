package mirror

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
)

// awaitStore waits for the next write to the store, which covers all that has been counted as written.
func (l *lab) awaitStore(d *e2e.Director) {
	export := func() string { return l.Run(0, "state", "export", "-").Stdout }
	before := export()
	d.Until(func() error {
		if export() == before {
			return errors.New("nothing more is stored")
		}
		return nil
	})
}

func TestAnInterruptedCopyGoesOnFromWhereItWas(t *testing.T) {
	const total = 30_000
	for _, signal := range []string{"SIGTERM", "SIGKILL"} {
		t.Run(signal, func(t *testing.T) {
			l := newLab(t, setup{input: "copy_rate: 1500"})
			l.fill(total)
			d, delivered := l.Start(), 0
			d.Until(func() error {
				if delivered = int(d.Metrics()["records_out_total{kind=input,name=shop,outcome=written}"]); delivered < total/10 {
					return fmt.Errorf("%d documents are delivered", delivered)
				}
				return nil
			})
			if signal == "SIGTERM" {
				delivered = d.Stop().Count("written")
			} else {
				l.awaitStore(d)
				d.Kill()
			}
			before := l.count()
			l.configure(setup{})
			written := l.Once(0).Count("written")
			if before == total || written < total-before || written > total-delivered {
				t.Errorf("with %d of %d documents there and %d known to be, %d more were written", before, total, delivered, written)
			}
			equal(t, "documents", l.count(), total)
		})
	}
}

func TestACopyWhoseCursorIsKilledIsNotTakenForDone(t *testing.T) {
	l := newLabOn(t, e2e.PrivateMongo(t, testbed.MongoOptions{}), setup{input: "copy_rate: 4000"})
	l.fill(6000)
	// At this rate the copy takes 15 pages, so it fails in its middle.
	l.command("admin", `{"configureFailPoint": "failCommand", "mode": {"skip": 8}, "data": {"failCommands": ["find"], "errorCode": 237}}`)
	d := l.Start("--once")
	d.AwaitLog("CursorKilled")
	l.command("admin", `{"configureFailPoint": "failCommand", "mode": "off"}`)
	result := d.Wait(0)
	equal(t, "documents", l.count(), 6000)
	equal(t, "written", result.Count("written"), 6000)
}

func TestEveryTypeOfIDIsCopiedAcrossARestart(t *testing.T) {
	l := newLab(t, setup{input: "copy_concurrency: 4"})
	documents := []bson.M{{"_id": 2.5}, {"_id": time.Unix(0, 0)}, {"_id": bson.M{"a": 1}}}
	for i := range 20_000 {
		documents = append(documents, bson.M{"_id": i}, bson.M{"_id": fmt.Sprint("k", i)}, bson.M{"_id": bson.NewObjectID()})
	}
	e2e.Must(l.items.InsertMany(t.Context(), documents))(t)
	l.stallAfter(25_000)
	d := l.Start()
	d.AwaitTrouble("429")
	l.awaitCount(d, 25_000)
	if d.Kill(); l.count() == len(documents) {
		t.Fatal("the kill came too late to show anything")
	}
	l.proxy.Set(nil)
	l.Once(0)
	equal(t, "documents", l.count(), 60_003)
}

func TestUnusualCollectionsAreCopiedWhole(t *testing.T) {
	for name, options := range map[string]string{
		"plain":            ``,
		"clustered":        `, "clusteredIndex": {"key": {"_id": 1}, "unique": true}`,
		"capped":           `, "capped": true, "size": 1000000`,
		"case-insensitive": `, "collation": {"locale": "en", "strength": 2}`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, setup{target: `id: "{$typed_key}"`})
			if name == "clustered" {
				e2e.NeedsMongo(t, l.mongo, 6, "clustered collections")
			}
			l.command(l.name, `{"create": "items"`+options+`}`)
			l.fill(1000)
			l.insert(`{"_id": {"$minKey": 1}}`, `{"_id": {"$maxKey": 1}}`, `{"_id": null}`, `{"_id": "a"}`, `{"_id": "B"}`)
			l.Once(0)
			equal(t, "documents", l.count(), 1005)
		})
	}
}

func TestPatternsSelectCollectionsAlsoOnesMadeLater(t *testing.T) {
	l := newLab(t, setup{input: `namespaces: ["${DB}.log_*", "/^${DB}\\.a\\d$/"], exclude: "${DB}.log_debug"`})
	for _, collection := range []string{"log_web", "log_debug", "a1", "a12", "items"} {
		l.insertInto(collection, `{"_id": 1}`)
	}
	l.command(l.name, `{"create": "log_view", "viewOn": "items"}`)
	l.sync(`log_web/1 {}`, `a1/1 {}`)
	l.insertInto("log_later", `{"_id": 1}`)
	l.insertInto("log_debug", `{"_id": 2}`)
	l.sync(`log_web/1 {}`, `a1/1 {}`, `log_later/1 {}`)
}

func TestAddingANamespaceCopiesOnlyThat(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(50)
	l.insertInto("more", `{"_id": 1}`)
	l.Once(0)
	l.remove(`{"_id": {"$gt": 0}}`)
	l.configure(setup{input: `namespaces: ["${DB}.items", "${DB}.more"]`})
	equal(t, "written", l.sync(`items/0 {}`, `more/1 {}`).Count("written"), 50)
	equal(t, "written with nothing new", l.Once(0).Count("written"), 0)
}

func TestResyncAppliesAnEditToOldDocuments(t *testing.T) {
	const both = `namespaces: ["${DB}.items", "${DB}.more"]`
	l := newLab(t, setup{input: both})
	l.insert(`{"_id": 1, "n": 1}`, `{"_id": 2, "n": 2}`)
	l.insertInto("more", `{"_id": 1, "n": 1}`)
	d := l.Start()
	l.await(d, `items/1 {"n":1}`, `items/2 {"n":2}`, `more/1 {"n":1}`)
	l.configure(setup{input: both, processors: `{drop: {if: n == 2}}, {set: {field: n, value: 7}}`})
	d.AwaitLog("director resync --target search")
	l.Run(0, "resync", "--namespace", l.name+".items")
	l.await(d, `items/1 {"n":7}`, `more/1 {"n":1}`)
	e2e.Contains(t, l.Run(1, "resync", "--target", "serach").Stderr, `did you mean "search"?`)
	d.Stop()
	e2e.Contains(t, l.Run(0, "resync", "--target", "search").Stdout, "when director is started")
	l.sync(`items/1 {"n":7}`, `more/1 {"n":7}`)
}

func TestStartAtIsInclusive(t *testing.T) {
	l := newLabOn(t, e2e.PrivateMongo(t, testbed.MongoOptions{}), setup{})
	l.insert(`{"_id": 1}`)
	var reply struct {
		OperationTime bson.Timestamp `bson:"operationTime"`
	}
	e2e.Check(t, l.db.RunCommand(t.Context(), document(t, `{"insert": "items", "documents": [{"_id": 2}]}`)).Decode(&reply))
	l.insert(`{"_id": 3}`)
	for _, step := range []struct {
		startAt string
		want    []string
	}{
		{"now", nil},
		{fmt.Sprint(int64(reply.OperationTime.T)<<32 | int64(reply.OperationTime.I)), []string{"2", "3"}},
		{"earliest", []string{"1", "2", "3"}},
	} {
		l.configure(setup{input: "copy: false, start_at: " + step.startAt})
		if l.Once(0); !slices.Equal(l.ids(), step.want) {
			t.Errorf("from %s: got %v, want %v", step.startAt, l.ids(), step.want)
		}
		l.Run(0, "state", "reset", "--yes", "--input", "shop")
	}
}

func TestADryRunWritesNothingAndStoresNoPosition(t *testing.T) {
	l := newLab(t, setup{target: `debug: {dont_send_logs: true}`})
	l.insert(`{"_id": 1}`)
	e2e.Contains(t, l.sync().Stderr, "dry run")
	l.configure(setup{})
	l.sync(`items/1 {}`)
}

func TestACopyLooksIntoItsIndexesSideBySide(t *testing.T) {
	l := newLab(t, setup{target: `index: "${DB}.{site}"`})
	l.insert(`{"_id": 1, "site": "a"}`, `{"_id": 2, "site": "b"}`)
	var asked, waiting atomic.Int32
	both := make(chan struct{})
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/_refresh") {
			if waiting.Add(1); asked.Add(1) == 2 && waiting.Load() == 2 {
				close(both)
			}
			select {
			case <-both:
			case <-r.Context().Done():
			}
			waiting.Add(-1)
		}
		server.ServeHTTP(w, r)
	})
	l.sync(`a/1 {"site":"a"}`, `b/2 {"site":"b"}`)
	select {
	case <-both:
	default:
		t.Error("one index was looked into only after the other")
	}
}
