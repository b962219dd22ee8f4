package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/datastream-director/datastream/pipelines/processors"
)

const (
	surveyed = 100_000
	far      = 20 * time.Millisecond

	oneCollection = "collection: orders"
	byRegion      = `index: "orders-{region}"`
	byNumber      = `id: "{number}"`
	markStep      = "set: {field: audited, value: true}"
	markScript    = `script: {source: "module.exports = function (doc) { doc.audited = true; return doc }"}`
	joinStep      = "lookup: {from: " + database + ".brand_5000, local_field: brand_id, as: brand}"
)

// surveys look for cliffs. They have no floors, and the first row of each is the plain case.
func surveys() []workload {
	var (
		orders    = dataset{shape: medium, count: surveyed}
		fifth     = dataset{shape: medium, count: surveyed / 5}
		scattered = dataset{shape: small, count: surveyed, collections: 5000, history: updated}
		spread    = dataset{shape: small, count: surveyed / 5, collections: 100, history: updated}
		gathered  = dataset{shape: small, count: surveyed, history: updated}
		products  = copyOf(dataset{shape: product, count: surveyed}, dataset{shape: brand, count: brandCount})
		few       = copyOf(dataset{shape: medium, count: 100})
		idle      = idling(5 * time.Second)
		flow      = []metric{rate, duration, cpu, memory}
	)
	return []workload{
		{name: "survey-pairs", title: "every input with every target, 0.85 kB documents", shows: flow, prepare: survey(pairs(orders)...)},
		{name: "survey-shapes", title: "85 MB of documents in each shape", shows: []metric{duration, memory}, prepare: survey(shapes(orders)...)},
		{name: "survey-processors", title: "each processor on its example in the reference, from file to file", shows: flow, prepare: survey(examples()...)},
		{name: "survey-codecs", title: "each codec, from file to file", shows: flow, prepare: survey(codecs()...)},
		{name: "survey-features", title: "a first copy through each feature", shows: flow, prepare: survey(
			trial{name: "plain", from: copyOf(orders), to: toSink},
			trial{name: "script", from: copyOf(orders), steps: markScript, to: toSink},
			trial{name: "join", from: products, steps: joinStep, to: toSink},
			trial{name: "200 routes", from: copyOf(orders), routes: 200, to: toSink},
			trial{name: "queue on disk", from: copyOf(orders), to: toSink, options: "buffer: disk"},
			trial{name: "schedule", from: copyOf(orders), to: toSink, options: "interval: 1h"},
			trial{name: "index from the body", from: copyOf(orders), to: toSink, options: byRegion},
			trial{name: "id from the body", from: copyOf(orders), to: toSink, options: byNumber},
			trial{name: "cluster store", from: copyOf(orders), to: toSink, cluster: true},
			trial{name: "cluster store, queue", from: copyOf(orders), to: toSink, options: "buffer: disk", cluster: true},
			trial{name: "cluster store, id from the body", from: copyOf(fifth), to: toSink, options: byNumber, cluster: true},
		)},
		{name: "survey-distance", title: "20 ms to each server", shows: flow, prepare: survey(
			trial{name: "copy, with no delay", from: copyOf(orders), to: toSink},
			trial{name: "copy", from: copyOf(orders), to: toSink, away: far},
			trial{name: "copy into MongoDB", from: copyOf(orders), to: toMongo, options: oneCollection, away: far},
			trial{name: "join", from: products, steps: joinStep, to: toSink, away: far},
			trial{name: "updates, 0.1 kB", from: backlogOf(gathered), to: toSink, away: far},
			trial{name: "updates in 100 collections", from: backlogOf(spread), to: toSink, away: far},
			trial{name: "copy of 100 collections", from: copyOf(spread), to: toSink, away: far},
			trial{name: "lines into 500 new collections", from: text{records: surveyed}.open, to: toMongo, options: `collection: "orders_{site}"`, away: far},
			trial{name: "cluster store, id from the body", from: copyOf(fifth), to: toSink, options: byNumber, cluster: true, away: far},
		)},
		{name: "survey-idle", title: "with nothing to do", shows: []metric{share, memory}, prepare: survey(
			trial{name: "one route", from: few, to: toSink, then: idle},
			trial{name: "200 routes", from: few, routes: 200, to: toSink, then: idle},
			trial{name: "cluster store", from: few, to: toSink, cluster: true, then: idle},
			trial{name: "a followed file", from: text{records: 100, follow: true}.open, to: toFile, then: idle},
			trial{name: "1,000 followed files", from: text{records: 1000, files: 1000, follow: true}.open, to: toFile, then: idle},
		)},
		{name: "survey-commands", title: "commands on a config of 200 routes", shows: []metric{duration}, prepare: survey(
			trial{name: "start and finish, one route", from: few, to: toSink},
			trial{name: "start and finish", from: few, routes: 200, to: toSink},
			trial{name: "lint", from: few, routes: 200, to: toSink, then: command("lint")},
			trial{name: "reload", from: few, routes: 200, to: toSink, then: timed(reloadEdited)},
			trial{name: "status", from: few, routes: 200, to: toSink, then: command("status", "--state", "state")},
			trial{name: "the console's requests", from: few, routes: 200, to: toSink, then: timed(pollConsole)},
		)},
		{name: "survey-upkeep", title: "verify and rebuild with real servers", shows: flow, prepare: upkeep, warmUp: true},
		// This is last, since thousands of collections slow the server's checkpoints.
		{name: "survey-traffic", title: "changes to 0.1 kB documents, and many sources", shows: flow, prepare: survey(
			trial{name: "updates", from: backlogOf(gathered), to: toSink},
			trial{name: "updates of one hot key", from: backlogOf(dataset{shape: small, count: surveyed / 2, history: hammered}), to: toSink},
			trial{name: "inserts, then deletes", from: backlogOf(dataset{shape: small, count: surveyed, history: deleted}), to: toSink},
			trial{name: "the same, index from the body", from: backlogOf(dataset{shape: small, count: surveyed, history: deleted}), to: toSink, options: byRegion},
			trial{name: "updates in 5,000 collections", from: backlogOf(scattered), to: toSink},
			trial{name: "copy of one collection", from: copyOf(gathered), to: toSink},
			trial{name: "copy of 5,000 collections", from: copyOf(scattered), to: toSink},
			trial{name: "5,000 files, 0.85 kB", from: text{records: surveyed, files: 5000}.open, to: toSink},
		)},
	}
}

func pairs(orders dataset) (trials []trial) {
	for _, from := range []trial{
		{name: "MongoDB", from: copyOf(orders)},
		{name: "file", from: text{records: surveyed}.open},
		{name: "OSS", from: bucket{objects: 2, lines: surveyed / 100, repeat: 50}.open},
		{name: "Couchbase", from: backfill{count: surveyed}.open, options: `id: "{$key}"`},
	} {
		trials = append(trials,
			trial{name: from.name + " to the sink", from: from.from, to: toSink},
			trial{name: from.name + " to MongoDB", from: from.from, to: toMongo, options: oneCollection + ", " + from.options},
			trial{name: from.name + " to file", from: from.from, to: toFile},
		)
	}
	return trials
}

func shapes(orders dataset) (trials []trial) {
	for _, d := range []dataset{orders, {shape: wide, count: 2800}, {shape: deep, count: 38_000}, {shape: huge, count: 8}} {
		trials = append(trials,
			trial{name: string(d.shape), from: copyOf(d), to: toSink},
			trial{name: string(d.shape) + ", one set", from: copyOf(d), steps: markStep, to: toSink},
			trial{name: string(d.shape) + ", script", from: copyOf(d), steps: markScript, to: toSink},
			trial{name: string(d.shape) + ", into MongoDB", from: copyOf(d), to: toMongo, options: oneCollection},
		)
	}
	return trials
}

// examples leaves out the processors that need more than a record, and the one that only makes dead letters.
func examples() []trial {
	trials := []trial{{name: "none", from: text{records: surveyed, record: `{"level":"warn","text":"disk is full"}` + "\n"}.open, to: toFile}}
	for _, d := range processors.Table() {
		if e := d.Example; d.Name != "lookup" && d.Name != "pipeline" && d.Name != "fail" {
			trials = append(trials, trial{
				name: d.Name, from: text{records: surveyed, record: e.Input + "\n"}.open, steps: fmt.Sprintf("%s: %s", d.Name, e.Settings), to: toFile,
				yield: new(float64(strings.Count("\n"+e.Output, "\n{"))),
			})
		}
	}
	return trials
}

func codecs() (trials []trial) {
	const (
		records = 5 * surveyed
		object  = `{"time":"2026-01-31T12:00:00Z","level":"info","host":"web-7","message":"GET /cart took 12 ms, and gave 512 bytes"}`
		line    = "2026-01-31 12:00:00 info web-7 GET /cart took 12 ms, and gave 512 bytes\n"
	)
	for _, c := range []struct {
		name string
		text
	}{
		{"json", text{records: records, record: object + "\n"}},
		{"json, one array", text{records: records, head: "[", record: object + ",", tail: object + "]", extra: 1}},
		{"json, indented", text{records: records, record: strings.ReplaceAll(object, `",`, "\",\n  ") + "\n"}},
		{"lines", text{records: records, record: line, properties: "codec: lines"}},
		{"lines in GBK", text{records: records, record: "\xc8\xd5\xd6\xbe " + line, properties: "codec: lines, charset: GBK"}},
		{"csv", text{records: records, head: "time,level,host,message\n", record: `2026-01-31T12:00:00Z,info,web-7,"GET /cart took 12 ms, and gave 512 bytes"` + "\n", properties: "codec: csv"}},
		{"multiline", text{records: records, record: line + "  at cart.go:12\n", properties: `codec: multiline, pattern: '^\d{4}-\d\d-\d\d '`}},
		{"json, 0.85 kB", text{records: surveyed}},
		{"the same in gzip", text{records: surveyed, pack: gzipped}},
		{"the same in zstd", text{records: surveyed, pack: zstandard}},
	} {
		trials = append(trials, trial{name: c.name, from: c.open, to: toFile})
	}
	return trials
}

func upkeep(ctx context.Context, l *lab) ([]contender, error) {
	s := searchCopy{data: dataset{shape: medium, count: surveyed / 5}}
	orders := copyOf(s.data)
	if err := s.start(ctx, l); err != nil {
		return nil, err
	}
	search, verify := toSearch(s.server), command("verify", "--state", "state")
	return survey(
		trial{name: "copy into OpenSearch", from: orders, to: search},
		trial{name: "the same, in merge mode", from: orders, to: search, options: "mode: merge"},
		trial{name: "verify", from: orders, to: search, then: verify},
		trial{name: "rebuild", from: orders, to: search, then: command("rebuild", "--state", "state")},
		trial{name: "copy into MongoDB", from: orders, to: toMongo, options: oneCollection},
		trial{name: "verify in MongoDB", from: orders, to: toMongo, options: oneCollection, then: verify},
	)(ctx, l)
}
