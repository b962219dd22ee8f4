package search_test

import (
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

func TestAnEventFromAQueueIsReplayedThroughTodaysPipelines(t *testing.T) {
	const (
		target = "index: DB, id: '{$key}', buffer: disk, template: { mappings: { properties: { addr: { type: object } } } }"
		mark   = `{ set: { field: n, expr: 'n + "!"' } },`
	)
	for name, c := range map[string]struct{ processors, lines, want string }{
		"unaltered": {"", `{"addr":{}}{"addr":"none"}`, `{"addr":{}} {"note":"none"}`},
		"altered":   {mark, `{"n":"a"}{"n":"b","addr":"none"}`, `{"n":"a!"} {"n":"b!","note":"none"}`},
		"split":     {"{ unwind: { field: addr } },", `{"addr":[{"n":1},{"n":2}]}{"addr":["none",{"n":3}]}`, `{"addr":{"n":1}} {"addr":{"n":2}} {"addr":{"n":3}} {"note":"none"}`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMirror(t, setup{lines: true, target: target, processors: c.processors})
			m.Write("in.jsonl", c.lines)
			m.Once(3)
			m.configure(setup{lines: true, target: target, processors: c.processors + mendAddress})
			e2e.Contains(t, m.Run(0, "dead-letters", "replay").Stdout, "1 delivered, 0 failed again")
			m.Once(0)
			equal(t, "the documents", sorted(m.hits("DB"), func(h e2e.Hit) string { return string(h.Source) }), c.want)
			m.expectLetters(nil)
		})
	}
}
