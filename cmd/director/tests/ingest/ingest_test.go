// Package ingest compares the processors with those of a real search server.
package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/pipelines/processors"
	"github.com/datastream-director/datastream/plugins/record"
	"github.com/datastream-director/datastream/plugins/settings"
)

// trial sends each document through each pipeline.
type trial struct {
	Pipelines []yaml.Node // each a processor or a list of them
	Documents []string    // JSON
	Values    []string    // JSON, each for a document's field f
	// Differs quotes the manual's words on why the results are not the same. They must then differ.
	Differs string
}

// The outcomes beside a document.
const failed, dropped = `"failed"`, `"dropped"`

func TestProcessorsAgreeWithOpenSearch(t *testing.T) {
	search, err := testbed.SharedSearch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { search.Close() })
	manual, err := os.ReadFile("../../../../docs/reference/processors.md")
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for _, trial := range trials(t) {
		if !strings.Contains(strings.Join(strings.Fields(string(manual)), " "), trial.Differs) {
			t.Errorf("the manual does not say %q", trial.Differs)
		}
		for _, node := range trial.Pipelines {
			steps, chain := compile(t, &node)
			for _, document := range trial.documents() {
				theirs := simulate(t, search, steps, document)
				for _, format := range []record.Format{record.JSON, record.BSON} {
					if ours := run(t, chain, document, format); same(t, ours, theirs) != (trial.Differs == "") {
						t.Errorf("%s on %s (format %d, differs: %q)\n  ours %s\ntheirs %s", steps, document, format, trial.Differs, ours, theirs)
					}
				}
				compared++
			}
		}
	}
	t.Logf("compared %d results", compared)
}

func TestEveryCompatibleProcessorIsCompared(t *testing.T) {
	// OpenSearch has no uri_parts and another fingerprint, and _simulate can call only stored pipelines.
	seen := []string{"uri_parts", "fingerprint", "pipeline"}
	for _, trial := range trials(t) {
		for _, node := range trial.Pipelines {
			if node.Kind == yaml.MappingNode && trial.Differs == "" {
				seen = append(seen, node.Content[0].Value)
			}
		}
	}
	for _, d := range processors.Table() {
		if !d.Own && !slices.Contains(seen, d.Name) {
			t.Errorf("%s has no trial in testdata", d.Name)
		}
	}
}

func trials(t *testing.T) (all []trial) {
	files, _ := filepath.Glob("testdata/*.yaml")
	for _, file := range files {
		var some []trial
		text, err := os.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(text, &some)
		}
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		all = append(all, some...)
	}
	return all
}

func (tr trial) documents() []string {
	documents := slices.Clone(tr.Documents)
	for _, v := range tr.Values {
		documents = append(documents, `{"f":`+v+`}`)
	}
	return documents
}

// compile returns the steps as they were written, in JSON, and as a chain.
func compile(t *testing.T, node *yaml.Node) (string, *pipelines.Chain) {
	if node.Kind == yaml.MappingNode {
		node = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}
	}
	written, _ := new(settings.Conformer).Conform(node, new(settings.Schema))
	schema := pipelines.Processors{}.Schema()
	schema.Definitions = pipelines.Definitions()
	conformed, problems := new(settings.Conformer).Conform(node, schema)
	spec := pipelines.Spec{Name: "trial"}
	if err := json.Unmarshal(conformed, &spec.Processors); err != nil {
		t.Fatal(err)
	}
	library, more := pipelines.Compile([]pipelines.Spec{spec})
	if err := append(problems, more...).Err(); err != nil {
		t.Fatalf("%s: %v", written, err)
	}
	return string(written), library.Chain([]string{spec.Name}, "")
}

func simulate(t *testing.T, search *testbed.Search, steps, document string) string {
	var reply struct {
		Docs [1]*struct {
			Doc struct {
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	request := fmt.Sprintf(`{"pipeline":{"processors":%s},"docs":[{"_source":%s}]}`, steps, document)
	err := search.Do(t.Context(), http.MethodPost, "/_ingest/pipeline/_simulate", request, &reply)
	refusal, refused := errors.AsType[*testbed.StatusError](err)
	switch result := reply.Docs[0]; {
	case refused && strings.Contains(steps, "foreach") && strings.Contains(refusal.Body, "illegal_argument_exception"):
		return failed // a failure of foreach itself fails the whole request
	case err != nil:
		t.Fatalf("%s on %s: %v", steps, document, err)
	case result == nil:
		return dropped
	case result.Doc.Source != nil:
		return string(result.Doc.Source)
	}
	return failed
}

func run(t *testing.T, chain *pipelines.Chain, document string, format record.Format) string {
	rec := record.Record{Format: format, Body: []byte(document), Time: time.Now().UnixMilli()}
	if format == record.BSON {
		var raw bson.Raw
		if err := bson.UnmarshalExtJSON(rec.Body, false, &raw); err != nil {
			t.Fatalf("%s: %v", document, err)
		}
		rec.Body = raw
	}
	items, _, err := chain.Run(pipelines.NewWorkspace("trial").Begin(&rec), nil)
	switch {
	case err != nil:
		return failed
	case len(items) == 0:
		return dropped
	}
	var out record.Record
	if err := items[0].Finish(&out); err != nil {
		t.Fatalf("%s: %v", document, err)
	}
	text, err := out.AppendJSON(nil)
	if err != nil {
		t.Fatalf("%s: %v", document, err)
	}
	return string(text)
}

// same ignores the order of members, which the server does not keep, but tells 1 from 1.0.
func same(t *testing.T, ours, theirs string) bool {
	var decoded [2]bson.M
	for i, text := range []string{ours, theirs} {
		reader, err := bson.NewExtJSONValueReader(strings.NewReader(`{"outcome":`+text+`}`), false)
		if err == nil {
			decoder := bson.NewDecoder(reader)
			decoder.DefaultDocumentM()
			err = decoder.Decode(&decoded[i])
		}
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return reflect.DeepEqual(decoded[0], decoded[1])
}
