package migrate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/couchtest"
	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/osstest"
)

const connectorConfig = `
[group]
name = 'travel'

[couchbase]
hosts = ['${DATA}', '%s=manager']
bucket = '${BUCKET}'
username = ${QUOTED_USER}
pathToPassword = 'passwords/couchbase.toml'

[elasticsearch]
hosts = ['${SEARCH}']

[elasticsearch.docStructure]
metadataFieldName = 'meta'
wrapCounters = true

[elasticsearch.typeDefaults]
index = 'DB.etc'

[[elasticsearch.type]]
prefix = 'airline_'
index = 'DB.airlines'

[[elasticsearch.type]]
regex = '.*_draft'
ignore = true

[[elasticsearch.type]]
prefix = 'route_'
index = 'DB.airlines'
routing = '/airline/id'
ignoreDeletes = true

[[elasticsearch.type]]
regex = '(?<index>.+?)::\p{Digit}+'

[[elasticsearch.type]]
matchOnQualifiedKey = true
prefix = '_default._default.count'
`

func TestAnImportedConnectorConfigDeliversByItsRules(t *testing.T) {
	t.Parallel()
	cluster := e2e.Must(couchtest.Start(couchtest.Options{VBuckets: 8}))(t)
	t.Cleanup(cluster.Close)
	p, access, name := suite.Project(t, ""), cluster.Access(), suite.Name(t)
	p.Write("config/connector.toml", strings.ReplaceAll(fmt.Sprintf(connectorConfig, access.Management()), "DB", name))
	p.Write("passwords/couchbase.toml", fmt.Sprintf("password = %q", access.Password))
	p.Env = []string{"DATA=" + access.Data(), "BUCKET=" + access.Bucket, "QUOTED_USER='" + access.Username + "'", "SEARCH=" + suite.Search(t).URL}
	e2e.Contains(t, imported(p, 0, "couchbase", "config/connector.toml").Stdout, "${BUCKET}", "${SEARCH}", "$secret{couchbase-password}")

	for key, value := range map[string]string{
		"airline_1": `{"name":"Tern"}`, "airline_2_draft": `{"name":"Auk"}`, "route_1_draft": `{}`, "route_2": `{"airline":{"id":"airline_1"}}`,
		name + ".User::7": `{"doc":"own"}`, "_" + name + ".x::8": `{}`, name + ".user::x": `{}`, "counter": "12", "unmatched": `{}`,
	} {
		cluster.Set(key, value)
	}
	indexes := view{t, name, func(_ *e2e.Hit, body map[string]any) {
		if meta, _ := body["meta"].(map[string]any); meta["cas"] != nil && meta["rev"] != nil {
			body["meta"] = meta["id"]
		}
	}}
	const kept = `
@DB.x _DB.x::8 {"doc":{},"meta":"_DB.x::8"}
DB.airlines airline_2_draft {"doc":{"name":"Auk"},"meta":"airline_2_draft"}
DB.airlines route_2 routed by airline_1 {"doc":{"airline":{"id":"airline_1"}},"meta":"route_2"}
DB.etc counter {"doc":{"value":12},"meta":"counter"}`
	d := p.Start()
	d.Until(indexes.holds(kept + `
DB.airlines airline_1 {"doc":{"name":"Tern"},"meta":"airline_1"}
DB.user DB.User::7 {"doc":{"doc":"own"},"meta":"DB.User::7"}`))
	for _, key := range []string{"route_2", "airline_1", name + ".User::7"} {
		cluster.Delete(key)
	}
	d.Until(indexes.holds(kept))
	d.Stop()
	e2e.Check(t, indexes.holds(kept)())
}

const logstashConfig = `
input {
  oss {
    endpoint => "%s"
    bucket => "%s"
    access_key_id => "%s"
    access_key_secret => "%s"
    exclude_pattern => "\.\h{4}$"
    mns_settings => { endpoint => "%s" queue => "%s" }
    codec => json { charset => "UTF-8" }
    tags => ["oss"]
  }
}
filter {
  if [kind] == "access" {
    grok { match => { "message" => "%%{COMBINEDAPACHELOG}" } remove_field => ["message", "ident", "auth"] }
    date { match => ["timestamp", "dd/MMM/YYYY:HH:mm:ss Z"] remove_field => ["timestamp"] }
    mutate { convert => { "bytes" => "integer" } replace => { "kind" => "web" } }
  } else if [kind] in ["web", "noise"] {
    drop {}
  } else {
    mutate { add_field => { "from" => "%%{[@metadata][oss][key]}" } }
  }
}
output {
  if "_grokparsefailure" in [tags] {
    elasticsearch { hosts => ["${SEARCH}"] index => "DB.unparsed" document_id => "%%{n}" }
  } else {
    elasticsearch { hosts => ["${SEARCH}"] index => "DB.%%{kind}-%%{+YYYY.MM.dd}" document_id => "%%{n}" }
  }
}
`

func TestAnImportedLogstashPipelineDeliversItsEvents(t *testing.T) {
	t.Parallel()
	server := osstest.Start(osstest.Options{})
	t.Cleanup(server.Close)
	p, name := suite.Project(t, ""), suite.Name(t)
	text := fmt.Sprintf(logstashConfig, server.OSS.URL, osstest.Bucket, osstest.KeyID, osstest.Secret, server.SMQ.URL, osstest.Queue)
	p.Write("pipeline.conf", strings.ReplaceAll(text, "DB", name))
	p.Env = []string{"SEARCH=" + suite.Search(t).URL}
	// The test server's address names no region, as Alibaba Cloud's do.
	result := imported(p, 3, "logstash", "pipeline.conf")
	e2e.Contains(t, result.Stderr, "pipeline.conf:4: endpoint", "set region", "1 thing is not carried over")
	p.Write("director.yaml", strings.Replace(result.Stdout, "      bucket:", "      region: "+osstest.Region+"\n      bucket:", 1))

	server.Put("skipped.ab12", `{"n":9,"kind":"app"}`)
	server.Put("app/1.json", `
{"n":1,"kind":"access","message":"10.0.0.7 - - [31/Jan/2026:00:30:05 +0100] \"GET /a?b=1 HTTP/1.1\" 200 512 \"-\" \"curl/8\""}
{"n":2,"kind":"access","message":"junk","@timestamp":"2026-02-01T00:00:00Z"}
{"n":3,"kind":"noise"}
{"n":4,"kind":"app","from":"itself","@timestamp":"2026-02-02T01:00:00+02:00"}
`)
	indexes := view{t, name, func(*e2e.Hit, map[string]any) {}}
	d := p.Start()
	d.Until(indexes.holds(`
DB.app-2026.02.01 4 {"@timestamp":"2026-02-01T23:00:00.000Z","@version":"1","from":["itself","app/1.json"],"kind":"app","n":4,"tags":["oss"]}
DB.unparsed 2 {"@timestamp":"2026-02-01T00:00:00.000Z","@version":"1","kind":"web","message":"junk","n":2,"tags":["oss","_grokparsefailure"]}
DB.web-2026.01.30 1 {"@timestamp":"2026-01-30T23:30:05.000Z","@version":"1","agent":"\"curl/8\"","bytes":512,"clientip":"10.0.0.7","httpversion":"1.1","kind":"web","n":1,"referrer":"\"-\"","request":"/a?b=1","response":"200","tags":["oss"],"verb":"GET"}`))
	d.Stop()
}
