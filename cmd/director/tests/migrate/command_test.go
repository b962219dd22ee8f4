package migrate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

const smallest = "direct-read-namespaces = ['a.b']\nchange-stream-namespaces = ['a.b']\n"

func TestSecretsAreSavedOnlyOnRequestAndReplaceNone(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, "")
	p.Write("m.toml", smallest+`cluster-name = "c"
mongo-url = "mongodb://app:hunter2@db/shop"
elasticsearch-urls = ["https://sync:hunter2%40x@es:9200"]`)
	result := p.Run(0, "import", "monstache", "m.toml")
	e2e.Contains(t, result.Output(), "urls: ['https://es:9200']", "username: sync", "m.toml:5: secrets/search-password", "add --secrets-dir")
	asJSON := p.Run(0, "import", "monstache", "m.toml", "--format", "json").Stdout
	var report struct{ Config string }
	e2e.Check(t, json.Unmarshal([]byte(asJSON), &report))
	if lacks(t, result.Output()+asJSON, "hunter2"); report.Config != result.Stdout || p.Read("secrets/search-password") != "" {
		t.Error("the JSON has another config, or a secret was saved")
	}

	for range 2 {
		p.Write("director.yaml", p.Run(0, "import", "monstache", "m.toml", "--secrets-dir", "keys").Stdout)
	}
	p.Run(0, "lint", "--strict")
	e2e.Contains(t, p.Read("keys/search-password")+p.Read("keys/state-uri"), "hunter2@x\n", "mongodb://app:hunter2@db/monstache?authSource=shop\n")
	p.Write("keys/search-password", "another")
	e2e.Contains(t, p.Run(1, "import", "monstache", "m.toml", "--secrets-dir", "keys").Stderr+p.Read("keys/search-password"), "holds another value", "\nanother")
}

func TestSecretsInTheEnvironmentStayThere(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, "")
	p.Write("m.toml", smallest+`elasticsearch-user = "{{ .NAME }}"
elasticsearch-password = "overridden"
[[script]]
script = "module.exports = function (doc) { doc.salt = '{{ index . "SALT" }}'; return doc; }"`)
	p.Write("uri.txt", "mongodb://app:hunter2@db\n")
	p.Env = []string{"MONSTACHE_ES_PASS=hunter2", "MONSTACHE_MONGO_URL__FILE=uri.txt", "NAME=sync", "SALT=hunter2"}
	result := imported(p, 0, "monstache", "m.toml", "--", "-mongo-config-url", "hunter2", "-elasticsearch-max-docs", "-1")
	e2e.Contains(t, result.Stdout, "password: ${MONSTACHE_ES_PASS}", "uri: $file{uri.txt}", "username: ${NAME}", "'${SALT}'")
	lacks(t, result.Output(), "hunter2", "$secret")
	p.Run(0, "lint", "--strict")
	lacks(t, imported(p, 0, "monstache", "m.toml", "--", "-elasticsearch-password", "-hunter2").Output(), "hunter2", "MONSTACHE_ES_PASS")
}

func TestFilesAsEditorsSaveThemGiveOneConfig(t *testing.T) {
	t.Parallel()
	p, text := suite.Project(t, ""), smallest+"[[script]]\nscript = '''\nmodule.exports = function () {\n  return 'é';\n}'''\n"
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	p.Write("m.toml", text)
	want := p.Run(0, "import", "monstache", "m.toml").Stdout
	for _, saved := range []string{"\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), string(wide), strings.Replace(text, "direct-read", "Direct-Read", 1)} {
		p.Write("m.toml", saved)
		if got := p.Run(0, "import", "monstache", "m.toml").Stdout; got != want {
			t.Errorf("%q gives\n%s", saved, got)
		}
	}
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	t.Parallel()
	p, filter := suite.Project(t, ""), func(text string) string { return fmt.Sprintf(pipelineAround, text) }
	for _, c := range []struct{ tool, text, want string }{
		{"monstache", "", "nothing is set"},
		{"monstache", "resume = true\nelasticsearch-password = \"hunter2\ngzip = true", "f:2:1: this is not valid TOML"},
		{"monstache", "gzip = true\n\ngzip = false", "f:3:1: this is not valid TOML"},
		{"monstache", "gzip =\u00a0true", "special spaces"},
		{"monstache", "gzip = true\nresume = 'perhaps'", "f:2:1: resume must be true or false"},
		{"monstache", "mongo-url = ['hunter2']", "f:1:1: mongo-url must be a single value"},
		{"monstache", "\nnamespace-regex = '(?!a)'", "f:2:1: namespace-regex is not a regular expression of Go"},
		{"monstache", "\n[[mapping]]\nindex = 'a'", "f:2:1: mapping needs namespace and index"},
		{"monstache", "[[pipeline]]\nscript = 'module.exports = function () { return {} }'", "the result is no array"},
		{"monstache", "\n{{ if .A }}", "f:2:1: this is not a valid template"},
		{"monstache", "{{ if .A }}\ngzip = true\n{{ end -}}\n\n  resume = 'perhaps'", "f:5:1: resume must be"},
		{"monstache", "direct-read-namespaces = ['shop']", "an entry that is no collection"},
		{"monstache", "a = " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "nested more than 32 levels"},
		{"monstache", strings.Repeat("a.", 5000) + "a = 1", "nested more than 32 levels"},
		{"monstache", strings.Repeat("#\n", 1<<20), "larger than 1 MiB"},
		{"monstache", "\nresume-name = 'caf\xe9'", "f:2:1: this is not UTF-8"},
		{"couchbase", smallest, "there is no [couchbase]"},
		{"couchbase", "[couchbase]\nhosts = [${NOT_SET}]", "f:2:1: the variable NOT_SET is not set"},
		{"couchbase", "[couchbase]\n[[elasticsearch.type]]\nindex = 'a'", "f:2:1: this type must have either prefix or regex"},
		{"logstash", smallest, "f:1:1: input, filter or output should be here"},
		{"logstash", "input { stdin {} }", "there is no oss input"},
		{"logstash", "input {\n oss {\n  bucket => \"a\n  access_key_secret => \"hunter2\" } }", "f:4:1: => should be here"},
		{"logstash", "input { oss {\n bucket => “a” } }", "f:2:1: a value should be here; replace the curly quotes"},
		{"logstash", "input { oss {", "the file ends where } should be"},
		{"logstash", filter(strings.Repeat("if [a] {", 5000)), "f:3:1: this is nested more than 32 levels"},
		{"logstash", filter("if " + strings.Repeat("!(", 5000)), "nested more than 32 levels"},
		{"logstash", filter("mutate { a => " + strings.Repeat("[", 5000)), "nested more than 32 levels"},
		{"logstash", filter(`mutate { gsub => ["a", "b"] }`), "f:3:1: gsub needs a field, a pattern and a replacement"},
	} {
		p.Write("f", c.text)
		result := p.Run(2, "import", c.tool, "f")
		e2e.Contains(t, result.Stderr, c.want)
		if lacks(t, result.Stderr, "hunter2"); result.Stdout != "" {
			t.Errorf("%.50q printed a config", c.text)
		}
	}
	e2e.Contains(t, p.Run(2, "import", "logstash", "missing").Stderr, "missing: the file cannot be read")
}

func TestAStoreThatWasMadePEMIsUsed(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, "")
	p.Write("pipeline.conf", strings.Replace(fmt.Sprintf(pipelineAround, ""), `index =>`, `ssl => true truststore => "my trust.jks" index =>`, 1))
	e2e.Contains(t, imported(p, 3, "logstash", "pipeline.conf").Stderr, `keytool -list -rfc -keystore 'my trust.jks' > 'my trust.jks.pem'`)
	p.Write("my trust.jks.pem", "Alias name: ca\n\n"+certificateAndKey(t))
	e2e.Contains(t, imported(p, 0, "logstash", "pipeline.conf").Stdout, "ca_name: my trust.jks.pem")
}

func TestTheConnectorsCheckpointsAreTakenOver(t *testing.T) {
	t.Parallel()
	p := suite.Project(t, "")
	p.Write("c.toml", "[couchbase]\nhosts = ['cb']\nusername = 'sync'\npathToPassword = 'password.toml'\n[elasticsearch]\nhosts = ['es']\n[[elasticsearch.type]]\nprefix = ''\nindex = 'all'")
	p.Write("password.toml", "password = '${PASSWORD}'")
	p.Write("saved.json", `{"formatVersion":1,"bucketUuid":"u","vbuckets":{"0":{"vbuuid":1,"seqno":2,"snapshot":{"startSeqno":2,"endSeqno":2}}}}`)
	p.Env = []string{"PASSWORD=hunter2"}
	e2e.Contains(t, imported(p, 0, "couchbase", "c.toml", "--checkpoints", "saved.json").Stdout, "checkpoint_backup: saved.json", "set exclusive: true", "password: ${PASSWORD}")
	p.Run(0, "lint", "--strict")
}
