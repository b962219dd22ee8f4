package migrate_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/datastream-director/datastream/cmd/director/migrate"
	"github.com/datastream-director/datastream/cmd/director/migrate/couchbase"
	"github.com/datastream-director/datastream/cmd/director/migrate/logstash"
	"github.com/datastream-director/datastream/cmd/director/migrate/monstache"
	"github.com/datastream-director/datastream/director/config"
)

// namesFiles finds what would have an importer read other files than the one that it is given.
var namesFiles = regexp.MustCompile(`(?i)path|_dir|store`)

// importText has no plugins to ask, so lint judges all but the inputs and targets.
func importText(t *testing.T, tool migrate.Tool, file, text string) (*migrate.Result, error) {
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return tool.Import(t.Context(), migrate.Request{File: file, Environ: []string{"A=a", "LIST=['a.b', 'c.d']"}})
}

// fuzzImport demands a fault that is placed in the file, or else YAML that is the same each time.
func fuzzImport(f *testing.F, tool migrate.Tool, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	file := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, text string) {
		if namesFiles.MatchString(text) {
			return
		}
		result, err := importText(t, tool, file, text)
		if err != nil {
			if problems, ok := errors.AsType[config.Problems](err); !ok || problems[0].File != file {
				t.Fatalf("%v is not placed in the file", err)
			}
			return
		}
		if err := yaml.Unmarshal([]byte(result.Config), new(yaml.Node)); err != nil || strings.ContainsAny(result.Config, migrate.Variable("")) ||
			strings.Contains(result.Config, `\uFDD0`) && !strings.Contains(strings.ToUpper(text), "FDD0") {
			t.Fatalf("%v in\n%s", err, result.Config)
		}
		if again, _ := importText(t, tool, file, text); !reflect.DeepEqual(again, result) {
			t.Fatalf("it gave\n%s\nand then\n%v", result.Config, again)
		}
	})
}

func FuzzMonstache(f *testing.F) {
	fuzzImport(f, monstache.Tool(nil),
		"mongo-url = 'mongodb://u:p@h/d?w=1'\ncluster-name = 'c'\nelasticsearch-urls = ['http://u:p@es', '{{.A}}']\naws-connect = {strategy = 1, region = 'r'}\n",
		"direct-read-namespaces = ['']\nnamespace-regex = '^a'\ndirect-read-dynamic-exclude-regex = 'b'\n{{ if .A }}resume = true{{ end }}\nresume-from-timestamp = 7\n",
		"change-stream-namespaces = {{ .LIST }}\ntime-machine-namespaces = ['a.b']\n[[mapping]]\nnamespace = 'a.b'\nindex = '{i}'\n[[relate]]\nnamespace = 'c.d'\nwith-namespace = 'a.b'\n",
		"stats = true\nindex-stats = true\nstats-index-format = 's.Jan'\nindex-oplog-time = true\n[[script]]\nscript = '''\nmodule.exports = function (d) { return d }'''\n[logs]\ninfo = 'i'\n",
	)
}

func FuzzCouchbase(f *testing.F) {
	fuzzImport(f, couchbase.Tool(""),
		"[group]\nname = '${A:g}'\n[couchbase]\nhosts = ['a:8091', '[::1]:11210=kv']\nscope = 's'\ndcp.flowControlBuffer = '1mb'\n[metrics]\nhttpPort = ${B:1}\n"+
			"[elasticsearch]\nhosts = ${LIST}\ndocStructure.metadataFieldName = 'm'\n[[elasticsearch.type]]\nprefix = '${A}'\nindex = '{i}'\nrouting = '/a~1b'\n",
		"[couchbase]\n[elasticsearch.typeDefaults]\nindex = 'i'\n[[elasticsearch.type]]\nregex = '(?<index>[\\p{Alpha}]+?)\\Q::\\E.*'\n[[elasticsearch.type]]\nprefix = ''\nignore = true\n",
	)
}

func pipelineWith(filters string) string {
	return "input { oss { bucket => '${A:b}' } }\nfilter { " + filters + " }"
}

func FuzzLogstash(f *testing.F) {
	fuzzImport(f, logstash.Tool(),
		"input { oss { codec => json { charset => GBK } mns_settings => { queue => 'q' } tags => [a] exclude_pattern => '\\h$' } }\n"+
			"output { if [a] { elasticsearch { hosts => ['u:p@h'] index => '%{[a][b]}-%{+YYYY.ww}' custom_headers => { 'X' => 'y' } } } else { stdout {} } }",
		pipelineWith("if [a][b] =~ /x/ and !('t' in [tags]) { drop {} } else if [n] not in [1, 2.5] { json { source => 'm' } } # c\n"),
		pipelineWith("mutate { rename => { a => '[b][c]' } gsub => [a, '(x)', '\\1'] convert => [n, integer] coerce => { '[@metadata]' => 1 } add_field => { x => '%{y}{{' } }"),
		pipelineWith("grok { match => { message => '%{N:[a][b]:int} (?<c>.)' } pattern_definitions => { N => '%{INT}' } } date { match => [t, 'dd MMM Z'] }"),
		pipelineWith("csv { columns => [a, b] skip_header => true target => t } kv { field_split => '[&' } dissect { mapping => { m => '%{a} %{+a}' } } split {}"),
	)
}
