package config

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestASecretIsMaskedHoweverItIsSpelled(t *testing.T) {
	const secret = `hunter2 "é<&/\'@+%end`
	var r Redactor
	r.Add(secret, "Bearer hunter2token", "-----BEGIN\nhunter2hunter2hunter2\n-----END")
	asJSON, _ := json.Marshal(secret)
	for _, text := range []string{
		secret, fmt.Sprintf("%q %+[1]q", secret), fmt.Sprintf("%q", fmt.Sprintf("%q", secret)), string(asJSON), html.EscapeString(secret),
		url.UserPassword("u", secret).String(), url.QueryEscape(secret), url.PathEscape(secret), "bad token hunter2token", "at hunter2hunter2hunter2",
	} {
		if masked := r.Redact(text); strings.Contains(masked, "hunter2") {
			t.Errorf("%s is shown as %s", text, masked)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		if masked := r.Redact(base64.StdEncoding.EncodeToString([]byte(user + secret))); len(masked) > 16 {
			t.Errorf("after %s it is shown as %s", user, masked)
		}
	}
}

func TestTheSecretsInAURIAreFound(t *testing.T) {
	for uri, want := range map[string]string{
		"mongodb://u:hunter2 x@h":                                                 "mongodb://u:******@h",
		"https://me@example.com:hunter2@h":                                        "https://me@example.com:******@h",
		"mongodb://u:hunter2@h/?appName=a@b":                                      "mongodb://u:******@b",
		"mongodb://h:1/?tlsCertificateKeyFilePassword=hunter2&w=1":                "mongodb://h:1/?tlsCertificateKeyFilePassword=******&w=1",
		"mongodb://h/?authMechanismProperties=A:b,AWS_SESSION_TOKEN:hunter2":      "mongodb://h/?authMechanismProperties=A:b,AWS_SESSION_TOKEN:******",
		"see http://u:hunter2@h, or http://h:80 and write to someone@example.com": "see http://u:******@h, or http://h:80 and write to someone@example.com",
	} {
		var r Redactor
		r.AddPassword(uri)
		if got := maskURIs(uri); got != want || strings.Contains(r.Redact("hunter2 x"), "hunter2") {
			t.Errorf("%s is shown as %s, and has the secrets %q", uri, got, uriSecrets(uri))
		}
	}
}

func TestAProblemQuotesNoSecret(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("director: {token: hunter2}")
	for _, text := range []string{
		wide, "director: {token: *hunter2}", "director: {token:hunter2}", "director: {token=hunter2}", "director: {token: abc,hunter2}",
		"a: b\ntoken: $hunter2: x", "a: b\ntoken: ${A:-hunter2}: x", "a: b\nsalt: hunter2: x", "headers:\n  A: b\n\n  X-Mine: hunter2: x",
		"a: b\nurl: u:hunter2@h: x", "a: b\nurl: mongodb://u:a/hunter2 b@h: x", "a: b\nurl: mongodb://h/?proxyPassword=hunter2: x",
		"key_name: |\n  -----BEGIN\n" + strings.Repeat("hunter2", 9) + "\n-----END",
	} {
		_, problems := Load(t.Context(), "director.yaml", Options{Text: []byte(text)})
		shown := []string{problems.Error()}
		for _, p := range problems {
			shown = append(shown, p.Excerpt())
		}
		if problems.Err() == nil || strings.Contains(strings.ReplaceAll(strings.Join(shown, ""), " ", ""), "hunter2") {
			t.Errorf("%q gives\n%s", text, shown)
		}
	}
	const harmless = `director: {token: "$secret{absent}", lisen: "${A}"}`
	if _, problems := Load(t.Context(), "director.yaml", Options{Text: []byte(harmless)}); problems[1].Source != harmless {
		t.Errorf("%v does not quote its line", problems)
	}
}

func TestAFileInUTF16GivesItsText(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "f"), []byte("\xff\xfea\x00b\x00\r\x00\n\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := (&loader{config: new(Config)}).resolve("$file{f}", &file{dir: dir}); got != "ab" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestDefaultsWithinDefaultsAreBounded(t *testing.T) {
	if _, err := new(loader).resolve(strings.Repeat("${A:-", 1000)+strings.Repeat("}", 1000), nil); err == nil {
		t.Error("they were taken")
	}
}
