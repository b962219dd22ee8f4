package mongotarget

import (
	"testing"
)

func TestDriftIsFoundAndRepaired(t *testing.T) {
	t.Parallel()
	const drift = "extra number:3, foreign number:9, missing number:2, stale number:1 "
	for name, c := range map[string]struct{ properties, examples string }{
		"remembered": {"", drift + "a.n score"},
		"merged":     {"mode: merge", drift + "a.n"},
		"exclusive":  {`exclusive: true`, "extra number:3, extra number:9, missing number:2, stale number:1 a.n score"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			source, copied := s.source("c"), s.db.Collection("copy")
			insert(t, source, `{"_id":1,"a":{"n":1,"m":[1]}}`, `{"_id":2}`, `{"_id":3}`, `{"_id":4,"n":1}`)
			s.mirror("collection: copy", c.properties)
			s.Once(exitOK)
			update(t, copied, `{"_id":1}`, `{"$set":{"a.n":1.0,"score":5}}`)
			remove(t, copied, `{"_id":2}`)
			remove(t, source, `{"_id":3}`)
			insert(t, copied, `{"_id":9}`)
			s.Verify(exitOK, c.examples, "--repair")
			remove(t, copied, `{"_id":9}`)
			s.Verify(exitOK, "")
		})
	}
}

func TestACopyRemovesRememberedDocumentsThatHaveGone(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	source := s.source("c")
	insert(t, source, `{"_id":1}`, `{"_id":2}`)
	s.mirror("collection: copy")
	s.Once(exitOK)
	insert(t, s.db.Collection("copy"), `{"_id":9}`)
	s.Run(exitOK, "state", "reset", "--yes", "--input", "in")
	remove(t, source, `{"_id":1}`)
	s.Once(exitOK)
	s.holds("copy", `{"_id":2}`, `{"_id":9}`)
}
