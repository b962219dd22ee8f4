package oss

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

func TestTheSignerReproducesThePublishedVectors(t *testing.T) {
	const june = "Tue, 03 Jun 2025 11:23:48 GMT"
	for want, got := range map[string]string{
		"A9zehggaYHHujmuRMxGIDrhWwx8=": sign("ACCESS_KEY_SECRET", "PUT", http.Header{
			"Content-Md5": {"574683b3684e3cff610afa155cc2506d"}, "Content-Type": {"text/xml"},
			"Date": {"Tue, 11 Apr 2017 10:09:19 GMT"}, "X-Mns-Version": {"2015-06-06"},
		}, "/"),
		"cAThPWnbphg3hDe3ZHDADTgkgyE=": sign("sk1", "POST", http.Header{"Date": {june}, "X-Mns-Abcdef": {"abcDEF"}}, "/queues/TestQueue"),
		"uDJQXbk2xOhH95MDXmgbAGdtyE4=": sign("testSk", "GET", http.Header{"Date": {june}, "Security-Token": {"unsigned"}}, "/queues/TestQueue"),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNotificationsAreUnwrapped(t *testing.T) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	plain := `{"events":[{"eventName":"ObjectCreated:PutObject","oss":{"bucket":{"name":"logs"},"object":{"key":"a%20+b","size":"12"}}}]}`
	payload := encode(plain)
	inJSON, inXML := `{"Message":"`+payload+`"}`, `<Notification xmlns="urn:x"><Message>`+payload+`</Message></Notification>`
	for _, body := range []string{plain, payload, payload[:41] + "\r\n" + payload[41:], inJSON, inXML, encode(inJSON), encode(inXML)} {
		if got, err := parseNotification(body); err != nil || !slices.Equal(got, []event{{"ObjectCreated:PutObject", "logs", "a%20+b", 12}}) {
			t.Errorf("%s: got %v, %v", body, got, err)
		}
	}
	for _, body := range []string{"", "hello", "{}", "<a>", `{"events":[{}]}`, encode("hello")} {
		if got, err := parseNotification(body); err == nil {
			t.Errorf("%q: got %v", body, got)
		}
	}
}

func parse(t *testing.T, properties string) (*input, error) {
	s, problems := settings.Parse[Settings]("{bucket: logs, mns_settings: {endpoint: 127.0.0.1, queue: q}, " + properties + "}")
	if problems != nil {
		t.Fatal(problems)
	}
	configured, problems := configure(s, new(sdk.Env))
	in, _ := configured.(*input)
	return in, problems.Err()
}

const keys = "access_key_id: a, access_key_secret: b, "

func TestTheRegionComesFromAStandardEndpoint(t *testing.T) {
	for endpoint, want := range map[string]string{
		"oss-cn-hangzhou.aliyuncs.com": "cn-hangzhou", "http://oss-ap-southeast-1-internal.aliyuncs.com/": "ap-southeast-1", "cn-beijing.oss.aliyuncs.com": "cn-beijing",
	} {
		if in, err := parse(t, fmt.Sprintf(keys+"endpoint: %q", endpoint)); err != nil || in.settings.Region != want || in.queue.endpoint != "https://127.0.0.1" {
			t.Errorf("%s: got %+v, %v", endpoint, in, err)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	const located = "endpoint: 127.0.0.1, region: r, "
	for properties, want := range map[string]string{
		located:                        "there are no credentials",
		located + keys + "ram_role: r": "both ram_role and keys",
		keys + "endpoint: oss-accelerate-overseas.aliyuncs.com": "set region",
		keys + "endpoint: logs.oss-cn-hangzhou.aliyuncs.com":    "use oss-cn-hangzhou.aliyuncs.com",
		keys + "endpoint: 127.0.0.1/logs":                       "nothing after it",
		keys + "endpoint: 127.0.0.1, region: oss-cn-hangzhou":   "without oss-",
		located + keys + "backup_to_bucket: logs":               "set backup_add_prefix",
		located + keys + "backup_add_prefix: old/":              "applies to backup_to_bucket",
		located + keys + "exclude_pattern: '(?!a)'":             "Go's syntax",
		located + keys + "prefix: /a":                           "remove the slash",
		keys + "endpoint: 'https://127.0.0.1', region: r, additional_oss_settings: {secure_connection_enabled: false}": "contradicts",
	} {
		if _, err := parse(t, properties); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", properties, err, want)
		}
	}
}

func TestLocalNamesAreSafeAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("日", 200), map[string]bool{}
	for _, key := range []string{"a/b", "a//b", "a/./b", "a/%/b", "../a", "%2E%2E/a", "/a", "a/../../b", long, long + "x"} {
		name := localName(key)
		if err := save(t.TempDir(), name, strings.NewReader("x")); err != nil || seen[name] || !filepath.IsLocal(name) || filepath.Clean(name) != name {
			t.Errorf("%q is saved as %q: %v", key, name, err)
		}
		seen[name] = true
	}
}

func TestARolesKeysAreKeptUntilTheyExpire(t *testing.T) {
	var issued atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPut && r.URL.Path == "/latest/api/token":
			fmt.Fprint(w, "ticket")
		case r.Header.Get("X-Aliyun-Ecs-Metadata-Token") == "ticket" && r.URL.Path == "/latest/meta-data/ram/security-credentials/reader":
			n := issued.Add(1) // the first keys have expired already
			fmt.Fprintf(w, `{"AccessKeyId":"id%d","AccessKeySecret":"s","SecurityToken":"t","Expiration":%q}`, n, time.Now().Add(time.Duration(n-1)*time.Hour).Format(time.RFC3339))
		default:
			http.NotFound(w, r)
		}
	}))
	defer service.Close()
	provider := roleCredentials(service.URL, "reader")
	for _, want := range []string{"id1", "id2", "id2"} {
		if got, err := provider.GetCredentials(t.Context()); err != nil || got.AccessKeyID != want || got.SecurityToken != "t" {
			t.Errorf("got %v, %v, want %s", got, err, want)
		}
	}
	if _, err := roleCredentials(service.URL, "other").GetCredentials(t.Context()); err == nil || !strings.Contains(err.Error(), "attach that role") {
		t.Errorf("an unknown role: got %v", err)
	}
}

// serve returns an input whose OSS and SMQ are a handler.
func serve(t *testing.T, properties string, handle http.HandlerFunc) *input {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	in, err := parse(t, "endpoint: '"+server.URL+"', region: cn-hangzhou, access_key_id: a, access_key_secret: b, "+properties)
	if err != nil {
		t.Fatal(err)
	}
	in.queue.endpoint, in.env.Log = server.URL, slog.New(slog.DiscardHandler)
	return in
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func TestALargeObjectIsCopiedInPartsAndALockedOneNamesTheRemedy(t *testing.T) {
	var parts atomic.Int64
	in := serve(t, "delete: true, backup_to_bucket: logs, backup_add_prefix: done/", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodHead:
			w.Header().Set("Content-Length", fmt.Sprint(300<<20))
			w.Header().Set("ETag", "e")
		case r.Method == http.MethodDelete:
			refuse(w, http.StatusConflict, "FileImmutable")
		case r.URL.Query().Has("uploads"):
			fmt.Fprint(w, "<InitiateMultipartUploadResult><UploadId>u</UploadId></InitiateMultipartUploadResult>")
		case r.URL.Query().Has("partNumber"):
			parts.Add(1)
			fmt.Fprint(w, "<CopyPartResult><ETag>p</ETag></CopyPartResult>")
		}
	})
	if err := in.dispose(t.Context(), version{key: "a", etag: "e"}); parts.Load() < 2 || !sdk.IsFatal(err) || !strings.Contains(err.Error(), "retention policy") {
		t.Errorf("got %d parts, and %v", parts.Load(), err)
	}
}

func TestABackfillGoesOnAfterAnEmptyPageAndPassesOverLinks(t *testing.T) {
	in := serve(t, "backfill: true", func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case strings.HasPrefix(r.URL.Path, "/queues"):
			refuse(w, http.StatusNotFound, messageNotExist)
		case query.Has("continuation-token"):
			fmt.Fprint(w, "<ListBucketResult><Contents><Key>a</Key><Type>Normal</Type></Contents><Contents><Key>b</Key><Type>Symlink</Type></Contents></ListBucketResult>")
		case query.Has("list-type"):
			fmt.Fprint(w, "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken></ListBucketResult>")
		default:
			fmt.Fprint(w, "{}")
		}
	})
	var records atomic.Int64
	err := in.Read(t.Context(), &sdk.Start{Once: true}, func(b sdk.Batch) error {
		if records.Add(int64(len(b.Records))); b.OnCommit != nil {
			b.OnCommit(t.Context())
		}
		return nil
	})
	if err != nil || records.Load() != 1 {
		t.Errorf("got %d records, and %v", records.Load(), err)
	}
}
