package mirror

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// keepImages prepares the items for an input with that setting of images.
func (l *lab) keepImages(images string) {
	if images == "lookup" {
		return
	}
	e2e.NeedsMongo(l.t, l.mongo, 6, "images")
	l.command(l.name, `{"create": "items", "changeStreamPreAndPostImages": {"enabled": true}}`)
}

func (l *lab) transact(models ...mongo.WriteModel) {
	l.t.Helper()
	e2e.Check(l.t, l.mongo.Client.UseSession(l.t.Context(), func(ctx context.Context) error {
		_, err := mongo.SessionFromContext(ctx).WithTransaction(ctx, func(ctx context.Context) (any, error) { return l.items.BulkWrite(ctx, models) })
		return err
	}))
}

func inserting(id, n int) mongo.WriteModel {
	return mongo.NewInsertOneModel().SetDocument(bson.M{"_id": id, "n": n})
}

func setting(id, n int) mongo.WriteModel {
	return mongo.NewUpdateOneModel().SetFilter(bson.M{"_id": id}).SetUpdate(bson.M{"$set": bson.M{"n": n}})
}

func deleting(id int) mongo.WriteModel { return mongo.NewDeleteOneModel().SetFilter(bson.M{"_id": id}) }

// stallAfter lets bulk requests through until they have held so many documents, and then refuses and counts them.
func (l *lab) stallAfter(documents int) (refused *atomic.Int64) {
	refused = new(atomic.Int64)
	var seen atomic.Int64
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		body := e2e.PeekBody(r)
		if held := int64(bytes.Count(body, []byte(`"_id"`))); strings.HasSuffix(r.URL.Path, "_bulk") && seen.Add(held)-held >= int64(documents) {
			refused.Add(1)
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	return refused
}

func awaitAttempts(d *e2e.Director, attempts *atomic.Int64, more int64) {
	until := attempts.Load() + more
	d.Until(func() error {
		if attempts.Load() < until {
			return errors.New("the write has not been tried again")
		}
		return nil
	})
}

func TestTheChangesOfOneTransactionKeepTheirOrder(t *testing.T) {
	for _, images := range []string{"lookup", "post"} {
		t.Run(images, func(t *testing.T) {
			l := newLab(t, setup{input: "images: " + images, target: "batch_size: 1"})
			l.keepImages(images)
			l.insert(`{"_id": 2}`, `{"_id": 3}`, `{"_id": 4}`)
			l.Once(0)
			l.transact(inserting(1, 0), setting(1, 1), setting(1, 2), deleting(2), inserting(2, 5), setting(4, 1), deleting(4))
			e2e.Must(l.items.BulkWrite(t.Context(), []mongo.WriteModel{deleting(3), inserting(3, 6)}))(t)
			l.sync(`items/1 {"n":2}`, `items/2 {"n":5}`, `items/3 {"n":6}`)
		})
	}
}

func TestALargeTransactionSurvivesAKillHalfway(t *testing.T) {
	for _, images := range []string{"lookup", "post"} {
		t.Run(images, func(t *testing.T) {
			l := newLab(t, setup{input: "images: " + images, target: "batch_size: 500"})
			l.keepImages(images)
			d := l.Start().AwaitReady()
			models := []mongo.WriteModel{inserting(0, 0), setting(0, 1)}
			for id := 1; id < 5000; id++ {
				models = append(models, inserting(id, 0))
			}
			l.stallAfter(2500)
			l.transact(append(models, setting(0, 2))...)
			d.AwaitTrouble("429")
			l.awaitCount(d, 1000)
			if d.Kill(); l.count() == 5000 {
				t.Fatal("the kill came too late to show anything")
			}
			l.proxy.Set(nil)
			l.Once(0)
			equal(t, "documents", l.count(), 5000)
			equal(t, "n", l.sources("n")["0"].Int(), 2)
		})
	}
}

func TestAnUpdateOfADocumentThatIsGoneLeavesNothing(t *testing.T) {
	l := newLab(t, setup{})
	l.insert(`{"_id": 1}`)
	l.sync(`items/1 {}`)
	l.set(1, `{"n": 1}`)
	l.remove(`{}`)
	equal(t, "written", l.sync().Count("written"), 1)
}

// The copy's write is held up while the source changes, and tombstones do not last, so only order can get this right.
func TestACopyThatStallsCannotUndoLaterChanges(t *testing.T) {
	l := newLab(t, setup{})
	l.request(http.MethodPut, "/DB.items", `{"settings":{"index.gc_deletes":"0s"}}`)
	l.insert(`{"_id": 8, "n": 0}`, `{"_id": 9}`)
	attempts := l.stallAfter(0)
	d := l.Start()
	d.AwaitTrouble("429")
	l.remove(`{"_id": 9}`)
	l.set(8, `{"n": 1}`)
	l.insert(`{"_id": 10}`)
	awaitAttempts(d, attempts, 3)
	l.proxy.Set(nil)
	l.await(d, `items/8 {"n":1}`, `items/10 {}`)
	d.Stop()
	l.sync(`items/8 {"n":1}`, `items/10 {}`)
}

func TestAnEventOverTheSizeLimitArrives(t *testing.T) {
	for _, images := range []string{"lookup", "post", "both"} {
		t.Run(images, func(t *testing.T) {
			l := newLab(t, setup{input: "images: " + images, processors: `set: {field: text, expr: 'string(len(text ?? "")) + (text ?? "-")[0:1]'}`})
			l.keepImages(images)
			l.insert(`{"_id": 1, "text": "` + strings.Repeat("a", 9<<20) + `"}`)
			l.sync(`items/1 {"text":"9437184a"}`)
			l.set(1, `{"text": "`+strings.Repeat("b", 9<<20)+`"}`)
			l.insert(`{"_id": 2}`)
			l.sync(`items/1 {"text":"9437184b"}`, `items/2 {"text":"0-"}`)
		})
	}
}

func TestPipelinesSeeTheEarlierImageAndTheChangedFields(t *testing.T) {
	l := newLab(t, setup{input: "images: both", processors: `set: {if: $op == "update", field: was, expr: '[string($before.n)] | concat($changed) | join(" ")'}`})
	l.keepImages("both")
	l.insert(`{"_id": 1, "n": 1}`)
	l.Once(0)
	l.set(1, `{"n": 2}`)
	l.sync(`items/1 {"n":2,"was":"1 n"}`)
}
