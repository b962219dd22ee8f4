package search_test

import (
	"net/http"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestTheTargetInstallsItsIngestPipelineWhenTheServerLacksIt(t *testing.T) {
	m := newMirror(t, setup{target: "index: DB, id: '{$key}', ingest_pipeline: DB, ingest_processors: [{ no_such: {} }]"})
	m.insert(`{"_id":1,"name":"a"}`)
	e2e.Contains(t, m.Once(1).Stderr, "no_such", "correct ingest_processors")

	m.configure(setup{target: "index: DB, id: '{$key}', ingest_pipeline: DB, ingest_processors: [{ uppercase: { field: name } }]"})
	d := m.Start()
	d.Until(func() error { return m.compare("DB", documents{"1": `{"name":"A"}`}) })
	m.ask(http.MethodDelete, "/_ingest/pipeline/DB", "")
	m.insert(`{"_id":2,"name":"b"}`)
	d.Until(func() error { return m.compare("DB", documents{"1": `{"name":"A"}`, "2": `{"name":"B"}`}) })
}
