package search_test

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

// busyItems passes each item of a bulk request on by itself, unless busy says to answer 429 for it.
func busyItems(busy func(id, document string) bool) e2e.Fault {
	var mu sync.Mutex
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Path != "/_bulk" {
			server.ServeHTTP(w, r)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		var items []string
		for lines := strings.SplitAfter(string(body), "\n"); len(lines) > 2; lines = lines[2:] {
			action := gjson.Parse(lines[0])
			if id := action.Get("*._id").Str; busy(id, lines[1]) {
				items = append(items, fmt.Sprintf(`{%s:{"_id":%q,"status":429,"error":{"type":"rejected_execution_exception"}}}`, action.Get("@keys.0").Raw, id))
				continue
			}
			one, reply := r.Clone(r.Context()), httptest.NewRecorder()
			one.Body, one.ContentLength = io.NopCloser(strings.NewReader(lines[0]+lines[1])), int64(len(lines[0]+lines[1]))
			server.ServeHTTP(reply, one)
			items = append(items, gjson.GetBytes(reply.Body.Bytes(), "items.0").Raw)
		}
		fmt.Fprintf(w, `{"errors":true,"items":[%s]}`, strings.Join(items, ","))
	}
}

func TestEachItemOfABulkHasItsOwnFate(t *testing.T) {
	m := newMirror(t, setup{target: "concurrency: 1, template: { mappings: { properties: { n: { type: long } } } }"})
	sent := make(chan string, 100)
	var refused atomic.Bool
	m.proxy.Set(busyItems(func(id, _ string) bool {
		sent <- id
		return id == "2" && !refused.Swap(true)
	}))
	m.insert(`{"_id":1,"n":1}`, `{"_id":2,"n":2}`, `{"_id":3,"n":"text"}`)
	result := m.Once(3)
	equal(t, "written", result.Count("written"), 2)
	equal(t, "dead-lettered", result.Count("dead_lettered"), 1)
	m.expect("DB.items", documents{"1": `{"n":1}`, "2": `{"n":2}`})
	m.expectLetters(map[string]string{"3": "[n]"})
	times := map[string]int{}
	for len(sent) > 0 {
		times[<-sent]++
	}
	equal(t, "times sent", fmt.Sprint(times), "map[1:1 2:2 3:1]")
}

func TestAHotDocumentNeverMovesBackUnderRetries(t *testing.T) {
	for _, mode := range []string{"replace", "merge"} {
		t.Run(mode, func(t *testing.T) {
			m := newMirror(t, setup{input: "images: post", target: "concurrency: 8, mode: " + mode})
			m.keepImages()
			m.insert(`{"_id":1,"n":0}`)
			random := rand.New(rand.NewPCG(1, 2))
			var highest, refusals atomic.Int64
			m.proxy.Set(busyItems(func(_, document string) bool {
				if n := gjson.Get(document, "n").Int(); n < highest.Swap(n) {
					t.Errorf("%d was sent after a higher value", n)
				}
				busy := refusals.Load() == 0 || random.IntN(3) == 0
				if busy {
					refusals.Add(1)
				}
				return busy
			}))
			d := m.Start()
			reaches := func(want int64) {
				d.Until(func() error {
					if hits := m.hits("DB.items"); len(hits) != 1 || gjson.GetBytes(hits[0].Source, "n").Int() != want {
						return fmt.Errorf("the index holds %s; want n at %d", hits, want)
					}
					return nil
				})
			}
			reaches(0)
			var writers sync.WaitGroup
			for writer := range 8 {
				writers.Go(func() {
					for i := writer; i < 500; i += 8 {
						if _, err := m.items.UpdateByID(t.Context(), 1, bson.M{"$inc": bson.M{"n": 1}}); err != nil {
							t.Error(err)
						}
					}
				})
			}
			writers.Wait()
			reaches(500)
			equal(t, "dead-lettered", d.Stop().Count("dead_lettered"), 0)
		})
	}
}

func TestAnOutageMakesNoDeadLettersAndEndsByItself(t *testing.T) {
	answer := func(status int, body string) func(*mirror, bool) {
		return func(m *mirror, on bool) {
			if m.proxy.Set(nil); on {
				m.proxy.Set(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, body, status) })
			}
		}
	}
	block := func(kind string) func(*mirror, bool) {
		return func(m *mirror, on bool) {
			m.ask(http.MethodPut, "/DB.items/_settings", fmt.Sprintf(`{"index.blocks.%s":%t}`, kind, on))
		}
	}
	for name, c := range map[string]struct {
		turn func(m *mirror, on bool)
		says string
	}{
		"write block": {block("write"), "403 cluster_block_exception"},
		"full disk":   {block("read_only_allow_delete"), "429 cluster_block_exception"},
		"signed out":  {answer(http.StatusUnauthorized, ""), "check username and password"},
		"gateway":     {answer(http.StatusGatewayTimeout, "<html>timeout</html>"), "504"},
		"login page":  {answer(http.StatusOK, "<html>sign in</html>"), "not one of Elasticsearch"},
		"closed index": {func(m *mirror, on bool) {
			m.ask(http.MethodPost, map[bool]string{true: "/DB.items/_close", false: "/DB.items/_open"}[on], "")
		}, "open the index"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{})
			m.insert(`{"_id":1}`)
			d := m.Start()
			d.Until(func() error { return m.compare("DB.items", documents{"1": "{}"}) })
			c.turn(m, true)
			m.insert(`{"_id":2}`)
			m.remove(`{"_id":1}`)
			d.AwaitTrouble(c.says)
			c.turn(m, false)
			d.Until(func() error { return m.compare("DB.items", documents{"2": "{}"}) })
			result := d.AwaitReady().Stop()
			equal(t, "dead-lettered", result.Count("dead_lettered"), 0)
			if lines := strings.Count(result.Stderr, c.says); lines > 3 {
				t.Errorf("%d log lines for one outage", lines)
			}
		})
	}
}

func TestAProxysSizeLimitRejectsOnlyWhatCannotFit(t *testing.T) {
	m := newMirror(t, setup{target: "max_bytes: 10MB, concurrency: 1, template: { mappings: { dynamic: false } }"})
	m.proxy.Set(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.ContentLength > 1_000_000 {
			http.Error(w, "<html>too large</html>", http.StatusRequestEntityTooLarge)
		} else {
			server.ServeHTTP(w, r)
		}
	})
	var source []string
	for i := range 1001 {
		size := map[bool]int{false: 5000, true: 2_000_000}[i == 500]
		source = append(source, fmt.Sprintf(`{"_id":%d,"text":"%s"}`, i, bytes.Repeat([]byte("x"), size)))
	}
	m.insert(source...)
	m.Once(3)
	equal(t, "documents", len(m.hits("DB.items")), 1000)
	m.expectLetters(map[string]string{"500": "413"})
}

func TestAGuardedServerIsReachedWithTLSCredentialsAndHeaders(t *testing.T) {
	m := newMirror(t, setup{})
	server := http.StripPrefix("/search", httputil.NewSingleHostReverseProxy(e2e.Must(url.Parse(m.proxy.URL))(t)))
	guard := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case user != "writer" || password != "p:ss wörd" || r.Header.Get("X-Team") != "north-east":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/search/":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/search/_bulk" && r.Header.Get("Content-Encoding") != "gzip":
			t.Error("a bulk request was not compressed")
		default:
			server.ServeHTTP(w, r)
		}
	}))
	guard.Config.ErrorLog = log.New(io.Discard, "", 0)
	guard.StartTLS()
	defer guard.Close()
	m.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: guard.Certificate().Raw})))
	m.insert(`{"_id":1}`)
	use := func(more string) {
		m.configure(setup{url: guard.URL + "/search/", target: "username: writer, headers: { X-Team: north-east }, compress: true, " + more})
	}

	use(`password: "p:ss wörd"`)
	e2e.Contains(t, m.Run(1, "check").Output(), "set tls.ca_name")
	use("password: mistaken, tls: { ca_name: ca.pem }")
	e2e.Contains(t, m.Run(1, "check").Output(), "check username and password")
	use(`password: "p:ss wörd", tls: { ca_name: ca.pem }`)
	m.Once(0)
	m.expect("DB.items", documents{"1": "{}"})
}
