package mirror

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// These are queries of a write with a version from a clock, as director's and Monstache's are.
const (
	longAgo  = "?version_type=external&version=7000000000000000000"
	farAhead = "?version_type=external&version=9000000000000000000"
)

// repeat writes without pause until the test ends.
func (l *lab) repeat(write func(ctx context.Context, n int) error) {
	var writing sync.WaitGroup
	l.t.Cleanup(writing.Wait)
	writing.Go(func() {
		for n := 0; l.t.Context().Err() == nil; n++ {
			if err := write(context.WithoutCancel(l.t.Context()), n); err != nil {
				l.t.Error(err)
				return
			}
		}
	})
}

// churn inserts, changes and deletes documents whose ids are from 1000 up, until the test ends.
func (l *lab) churn() {
	random := rand.New(rand.NewPCG(1, 2))
	l.repeat(func(ctx context.Context, n int) (err error) {
		if id := 1000 + random.IntN(300); n%3 == 0 {
			_, err = l.items.DeleteOne(ctx, bson.M{"_id": id})
		} else {
			_, err = l.items.UpdateByID(ctx, id, bson.M{"$set": bson.M{"n": n}}, options.UpdateOne().SetUpsert(true))
		}
		return err
	})
}

func TestDriftIsFoundExactlyAndRepairedUnderLiveWrites(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(1200)
	l.Once(0)
	d := l.Start().AwaitReady()
	l.churn()
	var want [3][]string
	for i := range 10 {
		l.request(http.MethodPut, fmt.Sprintf("/DB.items/_doc/gone%d%s", i, longAgo), `{}`)
		l.request(http.MethodDelete, fmt.Sprintf("/DB.items/_doc/1%d", i), "")
		l.request(http.MethodPut, fmt.Sprintf("/DB.items/_doc/2%d", i), `{"edited": true}`)
		want[0], want[1], want[2] = append(want[0], fmt.Sprint("extra gone", i)), append(want[1], fmt.Sprint("missing 1", i)), append(want[2], fmt.Sprintf("stale 2%d edited", i))
	}
	examples := strings.Join(append(append(want[0], want[1]...), want[2]...), ", ")
	found := l.Verify(3, examples)
	equal(t, "missing, stale and extra", [3]int{found.Missing, found.Stale, found.Extra}, [3]int{10, 10, 10})
	equal(t, "repaired", l.Repair(examples).Repaired, 30)
	d.Stop()
}

func TestARepairWinsOverHigherVersionsAndLeavesWhatIsNotOurs(t *testing.T) {
	l := newLab(t, setup{})
	l.insert(`{"_id": 1, "a": {"b": 1, "c": 2.0}}`, `{"_id": 2}`, `{"_id": 3, "x": 1, "y": "é"}`)
	l.Once(0)
	l.request(http.MethodPut, "/DB.items/_doc/1"+farAhead, `{"a": {"b": 5, "c": 2}}`)
	l.request(http.MethodDelete, "/DB.items/_doc/2"+farAhead, "")
	l.request(http.MethodPut, "/DB.items/_doc/3", `{"y":"\u00e9","x":1}`)
	l.request(http.MethodPut, "/DB.items/_doc/4"+farAhead, `{}`)
	l.request(http.MethodPut, "/DB.items/_doc/theirs", `{}`)

	e2e.Contains(t, l.Run(3, "verify").Stdout, "target search: 3 compared, 1 missing, 1 stale, 1 extra", ".items  1  a.b\n", "1 foreign", "verify --repair")
	e2e.Contains(t, l.Run(2, "verify", "--sample", "5").Stderr, "such as 5%")
	e2e.Contains(t, l.Run(1, "verify", "--target", "serch").Stderr, `"search"`)
	equal(t, "a tiny sample", l.Verify(0, "", "--sample", "0.0000001%").Compared, 0)
	l.Verify(0, "extra 4, foreign theirs, missing 2, stale 1 a.b", "--repair", "--rate", "1000")
	e2e.Check(t, l.holds(`items/1 {"a":{"b":1,"c":2.0}}`, `items/2 {}`, `items/3 {"y":"\u00e9","x":1}`, `items/theirs {}`))

	l.set(1, `{"n": 2}`)
	l.Once(3)
	e2e.Contains(t, l.Letters()[0].Reason, "far ahead of the source's", "director rebuild")
}

func TestChangesOnTheirWayAreNoDrift(t *testing.T) {
	for name, target := range map[string]string{"behind a stalled target": "", "in a queue": `cron: "0 0 1 1 *"`} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, setup{target: target})
			l.fill(3)
			l.Once(0)
			d := l.Start().AwaitReady()
			l.stallAfter(0)
			l.insert(`{"_id": 3}`)
			l.set(0, `{"n": 1}`)
			l.remove(`{"_id": 1}`)
			l.request(http.MethodDelete, "/DB.items/_doc/2", "")
			equal(t, "pending", l.Verify(3, "missing 2").Pending, 3)
			d.Kill()
		})
	}
}

func TestVerifyComparesOnlyWhatCanBeKnown(t *testing.T) {
	t.Run("the clock, the change and a failing step", func(t *testing.T) {
		l := newLab(t, setup{processors: `{set: {field: year, expr: "now().Year()"}}, {set: {field: op, expr: $op}}, {fail: {if: "n == 2", message: bad}}`})
		l.insert(`{"_id": 1, "n": 1}`, `{"_id": 2, "n": 1}`, `{"_id": 3, "n": 1}`)
		l.Once(0)
		l.set(2, `{"n": 2}`)
		l.Once(3)
		l.request(http.MethodPut, "/DB.items/_doc/1", `{"n": 1, "year": 1999, "op": "update"}`)
		l.request(http.MethodPut, "/DB.items/_doc/3", `{"n": 0, "year": 1999, "op": "update"}`)
		report := l.Verify(3, "stale 3 n")
		e2e.Contains(t, strings.Join(report.Notes, "\n"), `"year" was not compared`, `"op" was not compared`)
		equal(t, "unchecked", report.Unchecked, 1)
	})

	t.Run("merged documents with patches", func(t *testing.T) {
		l := newLab(t, setup{target: "mode: merge, patches: true"})
		l.insert(`{"_id": 1, "n": 1}`, `{"_id": 2, "n": 1}`)
		l.Once(0)
		l.request(http.MethodPost, "/DB.items/_update/1", `{"doc": {"score": 5}}`)
		l.request(http.MethodPost, "/DB.items/_update/2", `{"doc": {"score": 5, "n": 2}}`)
		l.Repair("stale 2 n")
		equal(t, "another's field", l.sources("score")["2"].Int(), 5)
	})

	t.Run("an ingest pipeline that the index names", func(t *testing.T) {
		l := newLab(t, setup{})
		l.request(http.MethodPut, "/_ingest/pipeline/DB", `{"processors": [{"set": {"field": "seen", "value": true}}, {"drop": {"if": "ctx.n == 2"}}]}`)
		l.request(http.MethodPut, "/DB.items", `{"settings": {"default_pipeline": "`+l.name+`"}}`)
		l.insert(`{"_id": 1, "n": 1}`, `{"_id": 2, "n": 2}`, `{"_id": 3, "n": 3}`)
		l.Once(0)
		l.request(http.MethodDelete, "/DB.items/_doc/3", "")
		e2e.Contains(t, strings.Join(l.Verify(3, "missing 3").Notes, "\n"), "not their content")
	})

	t.Run("a history", func(t *testing.T) {
		l := newLab(t, setup{target: `mode: history, index: "${DB}.log"`})
		l.Once(0)
		e2e.Contains(t, l.Run(1, "verify").Output(), "not verified", "a log or a history")
	})
}

func TestARepairFollowsRememberedAddresses(t *testing.T) {
	l := newLab(t, setup{target: `index: "${DB}.{region}"`, processors: `{unwind: {field: n}}`})
	l.insert(`{"_id": 1, "region": "eu", "n": [1]}`, `{"_id": 2, "region": "eu", "n": [1, 2]}`, `{"_id": 3, "region": "eu", "n": [1]}`)
	l.Once(0)
	l.set(1, `{"region": "us"}`)
	l.remove(`{"_id": 2}`)
	report := l.Repair("extra 1:0, extra 2:0, extra 2:1, missing 1:0")
	e2e.Contains(t, strings.Join(report.Notes, "\n"), "is not following its source")
	l.sync(`eu/3:0 {"region":"eu","n":1}`, `us/1:0 {"region":"us","n":1}`)
}

func TestVerifyCronReportsDrift(t *testing.T) {
	l := newLab(t, setup{target: `verify_cron: "* * * * * *", timezone: Europe/Berlin`})
	l.fill(2)
	d := l.Start()
	d.AwaitLog("msg=verified")
	l.request(http.MethodDelete, "/DB.items/_doc/1", "")
	d.AwaitLog("the target has drifted")
	d.AwaitMetrics(map[string]float64{"drift_documents{difference=missing,kind=target,name=search}": 1})
}

func TestAJoinThatKeepsChangingIsNoDrift(t *testing.T) {
	l := newLab(t, setup{processors: `{lookup: {from: "${DB}.brands", local_field: brand, as: of}}`})
	l.insertInto("brands", `{"_id": 1, "n": 0}`, `{"_id": 2, "n": 0}`)
	l.insert(`{"_id": 1, "brand": 1}`, `{"_id": 2, "brand": 2}`)
	l.Once(0)
	l.Start().AwaitReady()
	l.repeat(func(ctx context.Context, n int) error {
		_, err := l.db.Collection("brands").UpdateByID(ctx, 1, bson.M{"$set": bson.M{"n": n}})
		return err
	})
	l.request(http.MethodPut, "/DB.items/_doc/2", `{"brand": 2, "of": {"_id": 2, "n": 1}}`)
	l.Verify(3, "stale 2 of.n")
}

func TestARepairRemembersTheAddressesOfEqualDocuments(t *testing.T) {
	l := newLab(t, setup{input: "copy: false", target: `index: "${DB}.{region}"`})
	l.insert(`{"_id": 1, "region": "eu"}`)
	l.request(http.MethodPut, "/DB.eu/_doc/1"+longAgo, `{"region":"eu"}`)
	l.Once(0)
	l.Verify(0, "", "--repair")
	l.set(1, `{"region": "us"}`)
	l.sync(`us/1 {"region":"us"}`)
}
