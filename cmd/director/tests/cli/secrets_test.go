package cli

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
	"github.com/datastream-director/datastream/cmd/internal/testbed"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/plugins/settings"
)

// secretive has <NAME> for each secret setting, under the name that secretSettings gives it, and HUSH within URIs.
const secretive = `
director: {token: <director.token>}
inputs:
  - {name: logs, type: file, properties: {path: in.jsonl, follow: true}}
  - name: shop
    type: mongodb
    properties:
      uri: "mongodb://u:HUSH@NOBODY/?serverSelectionTimeoutMS=50&proxyPassword=HUSH"
      namespaces: a.b
      auth_mechanism: aws
      password: <inputs.mongodb.password>
      aws_session_token: <inputs.mongodb.aws_session_token>
      tls: {passphrase: <inputs.mongodb.tls.passphrase>}
  - name: bucket
    type: couchbase
    properties: {hosts: "ECHO", management_port: PORT, bucket: b, username: u, password: <inputs.couchbase.password>, tls: {passphrase: <inputs.couchbase.tls.passphrase>}}
  - name: objects
    type: oss
    properties:
      endpoint: http://ECHO
      region: cn-hangzhou
      bucket: logs
      mns_settings: {endpoint: "http://ECHO", queue: q}
      access_key_id: id
      access_key_secret: <inputs.oss.access_key_secret>
      security_token: <inputs.oss.security_token>
      tls: {passphrase: <inputs.oss.tls.passphrase>}
pipelines:
  name: p
  processors:
    - fail: {if: n == 0, message: "no $secret{phrase}"}
    - mask: {field: n, method: hash, key: <processor-mask.key>}
    - fingerprint: {fields: n, salt: <processor-fingerprint.salt>}
targets:
  - {name: by-url, type: elasticsearch, properties: {urls: "http://u:HUSH@ECHO", id: "{$key}", timeout: 1m}}
  - {name: away, type: elasticsearch, properties: {urls: "http://u:HUSH@NOBODY", id: "{$key}"}}
  - {name: by-key, type: elasticsearch, properties: {urls: "http://ECHO", api_key: <targets.elasticsearch.api_key>}}
  - name: by-password
    type: elasticsearch
    properties:
      urls: http://ECHO
      username: u
      password: <targets.elasticsearch.password>
      headers:
        X-Mine: <targets.elasticsearch.headers.*>
      tls: {passphrase: <targets.elasticsearch.tls.passphrase>}
  - name: signed
    type: elasticsearch
    properties:
      urls: http://ECHO
      aws: {region: r, access_key_id: id, secret_access_key: <targets.elasticsearch.aws.secret_access_key>, session_token: <targets.elasticsearch.aws.session_token>}
  - name: archive
    type: mongodb
    properties:
      uri: "mongodb://u@NOBODY/?serverSelectionTimeoutMS=50"
      database: d
      collection: c
      auth_mechanism: aws
      password: <targets.mongodb.password>
      aws_session_token: <targets.mongodb.aws_session_token>
      tls: {passphrase: <targets.mongodb.tls.passphrase>}
routes:
  - {name: logs, inputs: logs, pipelines: p, targets: [by-url, by-key, by-password, signed, archive]}
  - {name: others, inputs: [shop, bucket, objects], targets: away}
tests: {name: t, input: logs, records: {body: {n: 0}}, expect: {signed: []}}
`

// secretSettings names those that a JSON Schema declares.
func secretSettings(schema gjson.Result, at string) (names []string) {
	if schema.Get("format").Str == settings.FormatSecret {
		return []string{at}
	}
	for name, inner := range schema.Get("properties").ForEach {
		names = append(names, secretSettings(inner, settings.Join(at, name.Str))...)
	}
	for name, inner := range schema.Get("$defs").ForEach {
		names = append(names, secretSettings(inner, name.Str)...)
	}
	for _, rule := range schema.Get("allOf").Array() {
		names = append(names, secretSettings(rule.Get("then.properties.properties"), settings.Join(at, rule.Get("if.properties.type.const").Str))...)
	}
	for key, suffix := range map[string]string{"items": "", "additionalProperties": "*"} {
		if inner := schema.Get(key); inner.IsObject() {
			names = append(names, secretSettings(inner, settings.Join(at, suffix))...)
		}
	}
	return names
}

// hush starts every secret. The rest of each is spelled otherwise in URLs, JSON, XML and YAML.
const hush = "hushhush"

func secret(n int) string { return fmt.Sprintf(`%s%d"<&/\'@+%%#.`, hush, n) }

// plant gives each secret a value of its own, by each of the ways in turn.
func plant(p *e2e.Project, config string) string {
	n := 0
	return regexp.MustCompile(`<[\w.*-]+>|HUSH`).ReplaceAllStringFunc(config, func(found string) string {
		n++
		name, written := fmt.Sprint("S", n), secret(n)
		switch {
		case found == "HUSH":
			return url.QueryEscape(written)
		case n%4 == 1:
			p.Write("secrets/"+name, written)
			written = "$secret{" + name + "}"
		case n%4 == 2:
			p.Write(name, written)
			written = "$file{" + name + "}"
		case n%4 == 3:
			p.Env = append(p.Env, name+"="+written)
			written = "${" + name + "}"
		}
		return "'" + strings.ReplaceAll(written, "'", "''") + "'"
	})
}

// echo repeats what it was sent in its errors, as careless proxies do.
func echo(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	headers, _ := json.Marshal(r.Header)
	said := fmt.Sprintf("you sent %s and %v, or %s", password, r.Header, headers)
	w.WriteHeader(http.StatusServiceUnavailable)
	if strings.HasPrefix(r.UserAgent(), "director") {
		_ = json.NewEncoder(w).Encode(map[string]map[string]string{"error": {"type": "refused", "reason": said}})
	} else {
		fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>%s</Message></Error>", html.EscapeString(said))
	}
}

func lacksSecrets(t *testing.T, what, text string) {
	t.Helper()
	spellings := []string{hush}
	for skipped := range 3 {
		spellings = append(spellings, base64.StdEncoding.EncodeToString([]byte(hush[skipped:skipped+6])))
	}
	for _, spelling := range spellings {
		if at := strings.Index(text, spelling); at >= 0 {
			t.Errorf("%s shows a secret: %q", what, text[max(at-200, 0):min(at+50, len(text))])
		}
	}
}

func TestSecretsAppearInNoOutput(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	address, nobody := e2e.Must(url.Parse(server.URL))(t), e2e.Must(testbed.FreeAddr())(t)
	p := suite.Project(t, "")
	names := secretSettings(gjson.Parse(p.Run(0, "schema").Stdout), "")
	for _, name := range names {
		if !strings.Contains(secretive, "<"+name+">") {
			t.Errorf("the secret setting %s is not tried; add it to this test's config", name)
		}
	}
	if planted := strings.Count(secretive, "<"); len(names) < planted {
		t.Errorf("%d settings are taken for secret, and the schema has only %q", planted, names)
	}
	config := strings.NewReplacer("ECHO", address.Host, "PORT", address.Port(), "NOBODY", nobody).Replace(plant(p, secretive))
	p.Write("director.yaml", config)
	p.Write("secrets/phrase", secret(0))
	p.Write(".director/token", secret(1)) // which is where Probe looks
	p.Write("in.jsonl", numbered(0, 1))
	run := func(status int, args ...string) string {
		t.Helper()
		output := p.Run(status, args...).Output()
		lacksSecrets(t, fmt.Sprint(args), output)
		return output
	}

	d := p.Start("--log-level", "debug")
	e2e.Contains(t, run(0, "lint"), "a secret is written here in plain text")
	e2e.Contains(t, run(0, "config"), "http://u:******@"+nobody)
	e2e.Contains(t, run(3, "test"), "no ******")
	e2e.Contains(t, run(1, "check"), "you sent ******", "Security-Token:[******]", "connection refused")
	for _, command := range []string{"status", "run"} {
		run(1, command, "--state", "mongodb://u:"+secret(0)+"@"+nobody+"/d")
	}
	run(1, "dead-letters", "list", "--state", "mongodb://u:"+url.QueryEscape(secret(0))+"@"+nobody+"/d?serverSelectionTimeoutMS=50")

	d.AwaitLog("msg=started") // or a command could take the state first
	d.Until(func() error {
		if len(p.Letters()) == 0 {
			return errors.New("there is no dead letter")
		}
		return nil
	})
	e2e.Contains(t, run(0, "dead-letters", "list"), "no ******")
	p.Write("in.jsonl", numbered(0, 2))
	for _, name := range []string{"input shop", "input objects", "target by-url", "target by-key", "target by-password", "target signed", "target archive"} {
		d.AwaitTrouble(name + ":")
	}
	for _, path := range []string{"/readyz", "/metrics", "/api/status", "/api/config", "/api/config.yaml"} {
		_, body := d.Probe(path)
		e2e.Contains(t, body, "by-password")
		lacksSecrets(t, path, body)
	}
	run(0, "status")
	for _, pid := range d.Plugins("") {
		for _, part := range []string{"cmdline", "environ"} {
			data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, part)) // a failing plugin may be replaced meanwhile
			lacksSecrets(t, "a plugin's "+part, string(data))
		}
	}
	_, err := state.ReadExport(strings.NewReader(p.Run(0, "state", "export", "-").Stdout), func(key, value []byte) error {
		lacksSecrets(t, "the export", string(key)+string(value))
		return nil
	})
	e2e.Check(t, err)

	p.Write("director.yaml", strings.Replace(config, "timeout: 1m", "timeout: 2m", 1))
	e2e.Contains(t, run(1, "reload"), "you sent ******")
	p.Write("director.yaml", strings.NewReplacer(
		"timeout: 1m", `timeout: "$secret{phrase}"`, "password:", "pasword:", "salt:", "sallt:", "api_key: ", "api_key:", "http://u:", "http://u:%", "mongodb://u:", "mongodb://u:/",
	).Replace(config))
	e2e.Contains(t, run(2, "reload"), `timeout "******" is not a duration`)
	d.Kill()
	lacksSecrets(t, "the log", d.Log())
	e2e.Check(t, os.Remove(p.Path(".director/token")))
	e2e.Check(t, filepath.WalkDir(p.Path(".director"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		lacksSecrets(t, path, string(data))
		return err
	}))
}
