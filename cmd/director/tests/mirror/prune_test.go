package mirror

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func (l *lab) loseState() { e2e.Check(l.t, os.RemoveAll(l.Path(".director"))) }

// intercept has the proxy call see for the requests whose path ends so, and pass on those for which it is true.
func (l *lab) intercept(method, suffix string, see func() bool) {
	l.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != method || !strings.HasSuffix(r.URL.Path, suffix) || see() {
			server.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
}

func TestACopyRemovesWhatHasGone(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(4)
	var searches atomic.Int64
	l.intercept(http.MethodPost, "_search", func() bool { return searches.Add(1) > 0 })
	l.Once(0)
	equal(t, "searches in a first copy", searches.Load(), 0)
	l.request(http.MethodPut, "/DB.items/_doc/theirs", `{}`)

	l.loseState()
	l.remove(`{"_id": 0}`)
	e2e.Contains(t, l.sync(`items/1 {}`, `items/2 {}`, `items/3 {}`, `items/theirs {}`).Stderr, "removed=1")

	// A resync's pruning outlasts a crash.
	l.request(http.MethodPut, "/DB.items/_doc/gone"+longAgo, `{}`)
	l.intercept(http.MethodPost, "_search/scroll", func() bool { return searches.Add(1) < 0 })
	l.Run(0, "resync")
	searches.Store(0)
	d := l.Start()
	d.Until(func() error {
		if searches.Load() == 0 {
			return errors.New("the index is not being listed yet")
		}
		return nil
	})
	d.Kill()
	l.proxy.Set(nil)
	l.await(l.Start(), `items/1 {}`, `items/2 {}`, `items/3 {}`, `items/theirs {}`)
}

func TestACopyKeepsWhatTheUserKeeps(t *testing.T) {
	for _, s := range []setup{{target: "deletes: ignore"}, {target: "drops: ignore"}, {route: `if: '$op != "delete"'`}} {
		l := newLab(t, s)
		l.fill(2)
		l.Once(0)
		l.loseState()
		l.remove(`{"_id": 0}`)
		l.Once(0)
		l.Verify(0, "", "--repair")
		e2e.Check(t, l.holds(`items/0 {}`, `items/1 {}`))
	}
}

func TestScheduledReadsRemoveWhatHasGoneUntilTheSourceIsEmpty(t *testing.T) {
	l := newLab(t, setup{input: "follow: false, interval: 200ms"})
	l.fill(2)
	d := l.Start()
	l.await(d, `items/0 {}`, `items/1 {}`)
	l.remove(`{"_id": 0}`)
	l.await(d, `items/1 {}`)

	l.remove(`{}`)
	e2e.Contains(t, d.Wait(1).Stderr, "the source is empty", "director resync")
	l.Verify(3, "extra 1", "--repair")
	l.insert(`{"_id": 2}`)
	l.Once(1)
	e2e.Check(t, l.holds(`items/1 {}`, `items/2 {}`))
	l.Run(0, "resync")
	l.sync(`items/2 {}`)
}

func TestACopyDoubtsAnIndexThatIsMostlyAnothers(t *testing.T) {
	l := newLab(t, setup{})
	l.fill(200)
	l.Once(0)
	l.loseState()
	l.remove(`{"_id": {"$gt": 1}}`)
	e2e.Contains(t, l.Once(1).Stderr, "2 documents and the target 198 others", "director resync")
	equal(t, "documents", l.count(), 200)
}
