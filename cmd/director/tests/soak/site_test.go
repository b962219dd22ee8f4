package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
)

// shape is what reloads vary.
type shape struct {
	label, spare, batchSize, copyConcurrency int
	queued                                   bool
}

const pluginCount, mirrorCount = 13, 5

// The spare input and target are there to be replaced, so that the steady director's other plugins need never be.
const config = `
director: {state: "${STATE}", pprof: true}
inputs:
  - {name: shop, type: mongodb, properties: {uri: "${MONGO}", namespaces: [shop.orders, shop.parts], copy_concurrency: %[4]d}}
  - {name: spare, type: mongodb, properties: {uri: "${MONGO}&appName=spare%[2]d", namespaces: shop.parts}}
  - {name: bucket, type: couchbase, properties: {%[6]s}}
  - {name: objects, type: oss, properties: {%[7]s, delete: true}}
  - {name: logs, type: file, properties: {path: "in/*.jsonl", follow: true}}
pipelines:
  - name: join
    processors:
      - set: {field: $meta.label, value: %[1]d}
      - lookup: {from: shop.parts, local_field: part, as: part, fields: [n]}
      - keep: {field: [sku, n, part]}
  - name: total
    processors:
      - script:
          source: |
            module.exports = function (doc) {
              if (doc.status === "broken") throw new Error("the order is broken");
              if (doc.status === "draft") return false;
              return {sku: doc.sku, label: doc.status + doc.n, _meta_monstache: {index: "scripted_" + doc.region}};
            }
targets:
  - {name: plain, type: elasticsearch, properties: {urls: "${SEARCH}", index: "${NAME}-plain", concurrency: 2, batch_size: %[3]d}}
  - {name: regional, type: elasticsearch, properties: {urls: "${SEARCH}", index: "${NAME}-regional-{region}", id: "{$key}", concurrency: 1}}
  - {name: events, type: elasticsearch, properties: {urls: "${SEARCH}", index: "${NAME}-events", concurrency: 1}}
  - {name: joined, type: mongodb, properties: {uri: "${MONGO}", database: "${NAME}", collection: joined, concurrency: 2, buffer: %[5]s}}
  - {name: scripted, type: mongodb, properties: {uri: "${MONGO}", database: "${NAME}", collection: scripted, concurrency: 1}}
  - {name: archive, type: mongodb, properties: {uri: "${MONGO}", database: "${NAME}", collection: archive, interval: 3s}}
  - {name: spare, type: mongodb, properties: {uri: "${MONGO}", database: "${NAME}", collection: spare_%[2]d, concurrency: 1}}
  - {name: journal, type: file, properties: {path: journal.jsonl, envelope: true}}
routes:
  - {name: plain, inputs: shop, if: $collection == "orders", targets: plain}
  - {name: joined, inputs: shop, if: $collection == "orders", pipelines: join, targets: joined}
  - {name: scripted, inputs: shop, if: $collection == "orders", pipelines: total, targets: scripted}
  - {name: parts, inputs: shop, if: $collection == "parts", targets: journal}
  - {name: spare, inputs: spare, targets: spare}
  - {name: regional, inputs: bucket, if: status != "draft", targets: regional}
  - {name: objects, inputs: objects, targets: [events, archive]}
  - {name: logs, inputs: logs, targets: [journal, archive]}
`

// A site is a director with its own state, targets, queue of objects and log files.
type site struct {
	*e2e.Project
	t        *testing.T
	name     string
	prefix   string // of its indexes, and the name of its database
	disk     disk
	oss      *osstest.Server
	couch    string
	shape    shape
	director *e2e.Director
	runs     []*e2e.Director
	// badLines counts those in its log files whose dead letters have not been purged.
	badLines int
}

func (s *soak) newSite(name string, disk disk) *site {
	t := s.t
	site := &site{
		Project: suite.Project(t, ""), t: t, name: name, prefix: suite.Name(t), disk: disk, couch: s.couch.Access().Properties(),
		oss: osstest.Start(osstest.Options{Visibility: 10 * time.Second}), shape: shape{batchSize: 100, copyConcurrency: 1},
	}
	t.Cleanup(site.oss.Close)
	t.Cleanup(site.keepLogs)
	site.Env = []string{"STATE=" + disk.state(), "NAME=" + site.prefix, "MONGO=" + s.mongo.URI, "SEARCH=" + s.proxy.URL}
	e2e.Check(t, os.Mkdir(site.Path("in"), 0o755))
	for _, index := range []string{"plain", "regional-eu", "regional-us", "events"} {
		const settings = `{"settings":{"number_of_replicas":0,"refresh_interval":"1m"},"mappings":{"dynamic":false,"properties":{"part":{"type":"long"}}}}`
		path := "/" + site.prefix + "-" + index
		e2e.Check(t, s.search.Do(t.Context(), http.MethodPut, path, settings, nil))
		t.Cleanup(func() { e2e.Check(t, s.search.Do(context.Background(), http.MethodDelete, path, "", nil)) })
	}
	site.configure()
	return site
}

// configure writes the config, which a running director then reloads.
func (s *site) configure() {
	buffer := map[bool]string{false: "memory", true: "disk"}[s.shape.queued]
	oss := strings.Replace(s.oss.Properties(), "mns_settings: {", "mns_settings: {poll_interval_seconds: 1, ", 1)
	s.Write("director.yaml", fmt.Sprintf(config, s.shape.label, s.shape.spare, s.shape.batchSize, s.shape.copyConcurrency, buffer, s.couch, oss))
}

func (s *site) start() {
	s.director = s.Start()
	s.runs = append(s.runs, s.director)
}

func (s *site) exited() bool {
	select {
	case <-s.director.Exited():
		return true
	default:
		return false
	}
}

// kill demands that director has not ended by itself.
func (s *site) kill() {
	if s.exited() {
		s.t.Fatalf("the %s director has exited:\n%s", s.name, s.director.Output())
	}
	s.director.Kill()
}

// inspectLog looks for crashes that the soak did not cause, which the restart of a plugin would hide.
func (s *site) inspectLog() {
	for _, run := range s.runs {
		log := run.Log()
		for _, sign := range []string{"panic:", "fatal error:", "DATA RACE"} {
			if at := strings.Index(log, sign); at >= 0 {
				s.t.Errorf("the log of the %s director has:\n%.3000s", s.name, log[at:])
			}
		}
	}
}

func (s *site) keepLogs() {
	if !s.t.Failed() {
		return
	}
	file := e2e.Must(os.CreateTemp("", "director-soak-"+s.name+"-*.log"))(s.t)
	defer file.Close()
	for _, run := range s.runs {
		fmt.Fprintf(file, "=== process %d\n%s", run.PID(), run.Log())
	}
	s.t.Logf("the whole log of the %s director is in %s", s.name, file.Name())
}

// verify demands that director verify compares every mirror and finds nothing, and returns how much it compared.
func (s *site) verify() (compared int) {
	var reports []struct {
		e2e.Report
		Target string
	}
	output := s.Run(0, "verify", "--format", "json").Stdout
	e2e.Check(s.t, json.Unmarshal([]byte(output), &reports))
	mirrors := 0
	for _, r := range reports {
		if r.Missing+r.Stale+r.Extra+r.Pending+r.Foreign+r.Unchecked > 0 {
			s.t.Errorf("verify finds the %s director's target %s inexact: %+v", s.name, r.Target, r.Report)
		}
		if compared += r.Compared; r.Compared > 0 {
			mirrors++
		}
	}
	if mirrors != mirrorCount {
		s.t.Errorf("verify has compared %d of the %s director's %d mirrors:\n%s", mirrors, s.name, mirrorCount, output)
	}
	return compared
}

func (s *site) appendTo(name, text string) error {
	file, err := os.OpenFile(s.Path(filepath.Join("in", name)), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// writeBadLines adds lines of a size that are no JSON, and so become dead letters.
func (s *site) writeBadLines(count, size int) {
	s.badLines += count
	name := fmt.Sprintf("bad-%d.jsonl", time.Now().UnixNano())
	e2e.Check(s.t, s.appendTo(name, strings.Repeat(strings.Repeat("x", size)+"\n", count)))
}
