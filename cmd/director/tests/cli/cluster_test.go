package cli

import (
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

func TestLintRefusesShardsThatCouldHarmEachOther(t *testing.T) {
	out := suite.Project(t, `
director: {state: "mongodb://me:hunter22@localhost:27017", lease: 1s}
inputs:
  - {name: shop, type: mongodb, properties: {uri: "mongodb://localhost", namespaces: shop.orders, shards: 2}}
  - {name: lines, type: file, properties: {path: in.jsonl, shards: 2}}
targets:
  - {name: by-sku, type: elasticsearch, properties: {urls: "http://localhost:9200", id: "{sku}"}}
  - {name: log, type: file, properties: {path: out.jsonl}}
routes:
  - {name: orders, inputs: shop, targets: by-sku}
  - {name: events, inputs: lines, targets: log}
`).Run(2, "lint").Stdout
	e2e.Contains(t, out, "state names no database", "lease is so short", `in target "by-sku" an id can pass`, "an input of type file cannot be split")
	if strings.Contains(out, "hunter22") {
		t.Errorf("the password is in:\n%s", out)
	}
}

func TestLintRefusesShardsThatShareAQueueOrAFile(t *testing.T) {
	for target, want := range map[string]string{
		`type: file, properties: {path: out.jsonl}`:                                      "takes one write at a time",
		`type: elasticsearch, properties: {urls: "http://localhost:9200", buffer: disk}`: "cannot share with others",
	} {
		e2e.Contains(t, suite.Project(t, `
inputs:
  - {name: a, type: mongodb, properties: {uri: "mongodb://localhost", namespaces: shop.a, shards: 2}}
  - {name: b, type: mongodb, properties: {uri: "mongodb://localhost", namespaces: shop.b}}
targets: {name: out, %s}
routes: {name: all, inputs: [a, b], targets: out}
`, target).Run(2, "lint").Stdout, want)
	}
}
