package elasticsearch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/sdk"
)

// A treatment is what the server does to a document, so that it holds another than the one that was sent.
type treatment struct {
	pipelines []string
	// trims says that _source is not kept as it came.
	trims bool
	// vectors are the fields that may come back rounded, or not at all.
	vectors []string
	seen    time.Time
}

func (t treatment) isNone() bool { return t.pipelines == nil && !t.trims }

func (t treatment) caveat(index string) string {
	switch {
	case t.pipelines != nil:
		return fmt.Sprintf("the ingest pipeline %s changes the documents of %s, so their presence was checked and not their content", strings.Join(t.pipelines, " and "), index)
	case t.trims:
		return index + " does not keep _source as it is sent, so the presence of its documents was checked and not their content"
	case t.vectors != nil:
		return fmt.Sprintf("%s need not keep vectors as they are sent, so %s went unchecked", index, strings.Join(t.vectors, " and "))
	}
	return ""
}

func (t *target) treatmentOf(ctx context.Context, index string) (treatment, error) {
	if known, ok := t.treatments.Load(index); ok && time.Since(known.(treatment).seen) < trustedBriefly {
		return known.(treatment), nil
	}
	reply, err := t.client.ask(ctx, esapi.IndicesGetRequest{Index: []string{inPath(index)}})
	if err != nil && !isRefusal(err, indexNotFound) && !isRefusal(err, invalidIndexName) {
		return treatment{}, fmt.Errorf("look up %s: %w", index, err)
	}
	found, first, last := treatment{seen: time.Now()}, t.IngestPipeline, ""
	for _, about := range reply.ForEach {
		settings, mappings := about.Get("settings.index"), about.Get("mappings")
		first, last = cmp.Or(first, settings.Get("default_pipeline").Str), cmp.Or(last, settings.Get("final_pipeline").Str)
		found.trims = found.trims || !keepsSource(settings, mappings.Get("_source"))
		found.vectors = appendVectorPaths(found.vectors, "", mappings)
	}
	found.vectors = slices.Compact(slices.Sorted(slices.Values(found.vectors)))
	for _, name := range []string{first, last} {
		if name != "" && name != "_none" {
			found.pipelines = append(found.pipelines, name)
		}
	}
	t.treatments.Store(index, found)
	return found, nil
}

// keepsSource reads an index's settings and the mapping of its _source.
func keepsSource(settings, source gjson.Result) bool {
	usual := "stored"
	if mode := settings.Get("mode").Str; mode != "" && mode != "standard" && mode != "lookup" { // such as logsdb
		usual = "synthetic"
	}
	return strings.EqualFold(cmp.Or(settings.Get("mapping.source.mode").Str, source.Get("mode").Str, usual), "stored") &&
		!settings.Get("derived_source.enabled").Bool() &&
		source.Get("enabled").Type != gjson.False && !source.Get("includes.0").Exists() && !source.Get("excludes.0").Exists()
}

// withoutDiverted leaves out the documents that are missing because an ingest pipeline drops them or sends them elsewhere.
func (b *batch) withoutDiverted(ctx context.Context, differences []sdk.Difference, treatments map[string]treatment) ([]sdk.Difference, error) {
	missing, diverted := map[string][]int{}, map[int]bool{}
	for _, d := range differences {
		if index := b.records[d.Index].Container; d.Missing && treatments[index].pipelines != nil {
			missing[index] = append(missing[index], d.Index)
		}
	}
	for index, records := range missing {
		if err := b.simulate(ctx, treatments[index].pipelines, records, diverted); err != nil {
			return nil, fmt.Errorf("ask what the ingest pipeline makes of documents that %s lacks: %w", index, err)
		}
	}
	return slices.DeleteFunc(differences, func(d sdk.Difference) bool { return diverted[d.Index] }), nil
}

func (b *batch) simulate(ctx context.Context, pipelines []string, records []int, diverted map[int]bool) error {
	body := []byte(`{"pipeline":{"processors":[`)
	for _, name := range pipelines {
		body = append(rawbson.AppendQuoted(append(body, `{"pipeline":{"name":`...), []byte(name)), "}},"...)
	}
	body = append(body[:len(body)-1], `]},"docs":[`...)
	for _, i := range records {
		r := &b.records[i]
		document, err := b.appendDocument(nil, r)
		if err != nil {
			document = []byte("{}")
		}
		body = fmt.Appendf(appendAddress(body, r.Container, r.ID, nil), `,"_source":%s},`, document)
	}
	reply, err := b.client.ask(ctx, esapi.IngestSimulateRequest{Body: bytes.NewReader(append(body[:len(body)-1], "]}"...))})
	if refused, _ := errors.AsType[*refusal](err); refused != nil && refused.status == http.StatusForbidden {
		return nil // they are missing, for all that can be known
	}
	results := reply.Get("docs").Array()
	if err != nil || len(results) != len(records) {
		return cmp.Or(err, errStranger)
	}
	for at, result := range results {
		r := &b.records[records[at]]
		diverted[records[at]] = !result.Get("error").Exists() && (result.Get("doc._index").Str != r.Container || result.Get("doc._id").Str != string(r.ID))
	}
	return nil
}
