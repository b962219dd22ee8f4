package pipelines_test

import (
	"strings"
	"testing"

	"github.com/datastream-director/datastream/pipelines"
	"github.com/datastream-director/datastream/plugins/record"
)

const (
	fiveSteps = `drop: {if: status == "draft"}, set: {field: name, expr: customer.first + " " + customer.last},
		lowercase: {field: customer.email}, rename: {field: note, target_field: comment}, remove: {field: customer.token}`
	oneSet  = `set: {field: seen, value: true}`
	logLine = `{"time":"2026-01-31T12:00:00Z","level":"info","host":"web-7","status":200,"message":"10.0.0.7 GET /cart 512"}`
)

// shopOrder takes 0.85 kB in BSON.
func shopOrder() string {
	return `{"_id":{"$oid":"677485809f3ac15e00000001"},"region":"eu","status":"paid","total":129.95,"placed":{"$date":"2025-03-04T05:06:07Z"},` +
		`"revision":2,"number":7000000001,"gift":false,"customer":{"id":{"$oid":"677485809f3ac15e00000002"},"first":"Grace","last":"Okafor",` +
		`"email":"Grace.Okafor42@Example.com","token":"0123456789abcdef0123456789abcdef"},` +
		`"address":{"street":"12 walnut Street","city":"Lisbon","zip":"01234"},"items":[` +
		strings.Repeat(`,{"sku":"SKU-012345","name":"steel kettle handle","quantity":2,"price":19.95}`, 3)[1:] +
		`],"tags":["kitchen","linen"],"note":"` + strings.Repeat("please leave at the door ", 7) + `"}`
}

// worker returns what the engine does for each record.
func worker(t tester, chain *pipelines.Chain, rec *record.Record) func() {
	workspace, room, out := pipelines.NewWorkspace("in"), make([]*pipelines.Item, 0, 1), new(record.Record)
	return func() {
		items, _, err := chain.Run(workspace.Begin(rec), room)
		if err == nil {
			err = items[0].Finish(out)
		}
		if err != nil {
			t.Fatalf("%v", err)
		}
	}
}

func BenchmarkChain(b *testing.B) {
	for _, c := range []struct {
		name  string
		chain *pipelines.Chain
		rec   *record.Record
	}{
		{"five-steps-bson", chainOf(b, fiveSteps), update(b, record.BSON, shopOrder())},
		{"five-steps-json", chainOf(b, fiveSteps), update(b, record.JSON, shopOrder())},
		{"one-set-json", chainOf(b, oneSet), update(b, record.JSON, logLine)},
		{"dissect", chainOf(b, `dissect: {field: message, pattern: "%{ip} %{verb} %{path} %{size}"}`), update(b, record.JSON, logLine)},
		{"grok", chainOf(b, `grok: {field: message, patterns: "%{IP:ip} %{WORD:verb} %{URIPATH:path} %{INT:size:int}"}`), update(b, record.JSON, logLine)},
		{"date", chainOf(b, `date: {field: time, formats: ISO8601}`), update(b, record.JSON, logLine)},
		{"ocsf", libraryOf(b, "[]").Chain(nil, "ocsf"), update(b, record.JSON, webECS)},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(c.rec.Body)))
			for work := worker(b, c.chain, c.rec); b.Loop(); {
				work()
			}
		})
	}
}

// Output is cut from shared chunks, so the allocations of a record round down to none.
func TestCommonStepsDoNotAllocate(t *testing.T) {
	for _, format := range formats() {
		if n := testing.AllocsPerRun(200, worker(t, chainOf(t, fiveSteps+", "+oneSet), update(t, format, shopOrder()))); n > 0 {
			t.Errorf("format %d: %v allocations for each record", format, n)
		}
	}
}
