package search_test

import (
	"net/http"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

const mendAddress = `{ rename: { field: addr, target_field: note, if: 'addr == "none" || addr == "later"' } }`

func TestAReplayAfterAFixSendsWhatTheSourceHasNow(t *testing.T) {
	for name, buffer := range map[string]string{"direct": "memory", "queued": "disk"} {
		t.Run(name, func(t *testing.T) {
			target := "index: DB, id: '{$key}', buffer: " + buffer + ", template: { mappings: { properties: { addr: { type: object } } } }"
			m := newMirror(t, setup{target: target})
			m.insert(`{"_id":1,"addr":{"zip":1}}`, `{"_id":2,"addr":"none"}`, `{"_id":3,"addr":"none"}`, `{"_id":4,"addr":"none"}`)
			m.Once(3)
			e2e.Contains(t, m.Run(0, "dead-letters", "list", "--groups", "--namespace", m.own("DB.items")).Stdout, "3 from source to search: ", "[addr]")

			// No director hears of these before the replay.
			m.update(3, `{"$set":{"addr":"later"}}`)
			m.remove(`{"_id":4}`)
			m.configure(setup{target: target, processors: mendAddress})
			e2e.Contains(t, m.Run(0, "dead-letters", "replay").Stdout, "3 delivered, 0 failed again, 0 skipped")
			if buffer == "disk" {
				m.Once(0)
			}
			m.expect("DB", documents{"1": `{"addr":{"zip":1}}`, "2": `{"note":"none"}`, "3": `{"note":"later"}`})
			m.expectLetters(nil)
		})
	}
}

func TestAReplayedEventReplacesALaterOneOnlyWhenToldTo(t *testing.T) {
	const target = `index: DB, id: "{sku}", template: { mappings: { properties: { addr: { type: object } } } }`
	m := newMirror(t, setup{lines: true, target: target})
	m.Write("in.jsonl", `{"sku":"a","addr":"none"}`+"\n")
	m.Once(3)
	m.Write("in.jsonl", `{"sku":"a","addr":"none"}`+"\n"+`{"sku":"a","addr":{}}`+"\n")
	m.Once(0)
	m.configure(setup{lines: true, target: target, processors: mendAddress})
	e2e.Contains(t, m.Run(3, "dead-letters", "replay").Stdout, "1 skipped", "add --overwrite")
	m.expect("DB", documents{"a": `{"sku":"a","addr":{}}`})
	m.Run(0, "dead-letters", "replay", "--overwrite")
	m.expect("DB", documents{"a": `{"sku":"a","note":"none"}`})
}

func TestAnEventFromAQueueIsReplayedAsItWasQueued(t *testing.T) {
	m := newMirror(t, setup{lines: true, target: "index: DB, id: '{$key}', buffer: disk", processors: `{ set: { field: n, expr: 'n + "!"' } }`})
	m.ask(http.MethodPut, "/DB", `{"mappings":{"dynamic":"strict"}}`)
	m.Write("in.jsonl", `{"n":"once"}`+"\n")
	m.Once(3)
	m.Start().AwaitReady()
	e2e.Contains(t, m.Run(3, "dead-letters", "replay").Stdout, "0 delivered, 1 failed again", "1 went as they were queued")
	m.ask(http.MethodPut, "/DB/_mapping", `{"dynamic":true}`)
	e2e.Contains(t, m.Run(0, "dead-letters", "replay").Stdout, "1 delivered")
	equal(t, "the documents", sorted(m.hits("DB"), func(h e2e.Hit) string { return string(h.Source) }), `{"n":"once!"}`)
	m.expectLetters(nil)
}
