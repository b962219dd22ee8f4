package elasticsearch

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\w+)/(\d+/eu-west-1/es/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

// signedBy stands in for AWS. It works each signature out afresh, without the SDK, for a key whose secret is its
// id and "-secret".
func signedBy(key, token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		claim := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
		if claim == nil || claim[1] != key || r.Header.Get("X-Amz-Security-Token") != token || claim[4] != signatureOf(r, body, key+"-secret", claim[2], claim[3]) {
			http.Error(w, `{"message":"The signature does not match."}`, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func signatureOf(r *http.Request, body []byte, secret, scope, headers string) string {
	r.Header.Set("Host", r.Host)
	canonical := []string{r.Method, strings.ReplaceAll(r.URL.EscapedPath(), "%", "%25"), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for name := range strings.SplitSeq(headers, ";") {
		canonical = append(canonical, name+":"+r.Header.Get(name))
	}
	canonical = append(canonical, "", headers, fmt.Sprintf("%x", sha256.Sum256(body)))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	sum := []byte("AWS4" + secret)
	for _, part := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", sum)
}

// fakeAWS points every source of credentials at files and a server of the test's own, each with a key that is named
// after it. It returns the file of profiles.
func fakeAWS(t *testing.T) string {
	keys := func(id string) string {
		return fmt.Sprintf(`{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"%[1]s-secret","Token":"token","Expiration":"2999-01-01T00:00:00Z"}`, id)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case path == "/task" && r.Header.Get("Authorization") == "proof":
			fmt.Fprint(w, keys("container"))
		case path == "/latest/api/token":
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "600")
			fmt.Fprint(w, "session")
		case strings.HasSuffix(path, "/security-credentials/"):
			fmt.Fprint(w, "role")
		case strings.HasSuffix(path, "/security-credentials/role"):
			fmt.Fprint(w, keys("instance"))
		case r.FormValue("WebIdentityToken") == "proof":
			fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>web</AccessKeyId>
				<SecretAccessKey>web-secret</SecretAccessKey><SessionToken>token</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	folder := t.TempDir()
	proof, profiles := filepath.Join(folder, "proof"), filepath.Join(folder, "profiles")
	writeFile(t, proof, "proof")
	writeFile(t, profiles, profileOf("profile"))
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": filepath.Join(folder, "none"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(folder, "none"),
		"AWS_ACCESS_KEY_ID": "environment", "AWS_SECRET_ACCESS_KEY": "environment-secret", "AWS_SESSION_TOKEN": "token",
		"AWS_ENDPOINT_URL": server.URL, "AWS_ROLE_ARN": "arn:aws:iam::000000000000:role/director", "AWS_WEB_IDENTITY_TOKEN_FILE": proof,
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": server.URL + "/task", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": proof,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT": server.URL,
	} {
		t.Setenv(name, value)
	}
	return profiles
}

func profileOf(key string) string {
	return fmt.Sprintf("[search]\r\naws_access_key_id = %s\r\naws_secret_access_key = %[1]s-secret\r\naws_session_token = token\r\n", key)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRequestsAreSignedWithTheChosenCredentials(t *testing.T) {
	profiles := fakeAWS(t)
	for choice, key := range map[string]string{
		"access_key_id: static, secret_access_key: static-secret, session_token: token": "static",
		"credentials: profile, profile: search, credentials_file: " + profiles:          "profile",
		"credentials: environment":  "environment",
		"credentials: web_identity": "web",
		"credentials: container":    "container",
		"credentials: instance":     "instance",
		"credentials: chain":        "environment",
	} {
		for _, more := range []string{"", "compress: true\nheaders: {X-Team: search, Host: search.example}"} {
			server := new(fakeServer)
			to := connect(t, signedBy(key, "token", server), "aws: {region: eu-west-1, "+choice+"}\n"+more)
			r := change("1", 1, `{"n":1}`)
			r.Container = "語+orders"
			if err := to.Check(t.Context()); err != nil {
				t.Fatalf("%s: %v", choice, err)
			}
			write(t, to, r)
			equal(t, "the requests with "+choice, strings.Join(server.requests, ", "), "GET /, GET /%E8%AA%9E%2Borders/_alias, POST /_bulk")
		}
	}
}

func TestARewrittenProfileIsReadAgain(t *testing.T) {
	profiles := fakeAWS(t)
	to, _ := parseTarget("urls: http://localhost\naws: {region: eu-west-1, credentials: profile, profile: search, credentials_file: " + profiles + "}")
	for _, key := range []string{"first", "second"} {
		writeFile(t, profiles, profileOf(key))
		if keys, err := to.AWS.Retrieve(t.Context()); err != nil || keys.AccessKeyID != key || !keys.CanExpire {
			t.Errorf("got the key %q and %v, want %q with an end", keys.AccessKeyID, err, key)
		}
	}
}

func TestAWSFaultsNameTheirRemedy(t *testing.T) {
	fakeAWS(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	check := func(choice string) error {
		return connect(t, signedBy("right", "", new(fakeServer)), "aws: {region: eu-west-1, "+choice+"}").Check(t.Context())
	}
	mentions(t, check("access_key_id: right, secret_access_key: wrong"), "the keys, the region and the domain's access policy")
	mentions(t, check("credentials: environment"), "AWS_ACCESS_KEY_ID or AWS_SECRET_ACCESS_KEY is not set")
	for yaml, remedy := range map[string]string{
		"aws: {region: r}": "say where the keys come from",
		"aws: {region: r, credentials: instance, access_key_id: a}": "would not be used",
		"aws: {region: r, credentials: instance, profile: a}":       "set credentials: profile",
		"aws: {region: r, credentials: chain}\napi_key: k":          "keep one way to sign in",
		"ingest_processors: [{set: {}}]":                            "set ingest_pipeline",
	} {
		_, problems := parseTarget("urls: http://localhost\n" + yaml)
		mentions(t, problems.Err(), remedy)
	}
}
