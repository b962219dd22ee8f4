package osstest

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

func mac(algorithm func() hash.Hash, key []byte, text string) []byte {
	h := hmac.New(algorithm, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// headerLines returns a line for each header with one of the prefixes, sorted by name.
func headerLines(h http.Header, prefixes ...string) string {
	var names []string
	for name := range h {
		name = strings.ToLower(name)
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var lines strings.Builder
	for _, name := range names {
		lines.WriteString(name + ":" + strings.TrimSpace(h.Get(name)) + "\n")
	}
	return lines.String()
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// judgeOSS returns the code with which to refuse a request that is not signed as version 4 demands.
func (s *Server) judgeOSS(r *http.Request) (code string) {
	stamp := r.Header.Get("X-Oss-Date")
	day, _, _ := strings.Cut(stamp, "T")
	scope := []string{day, Region, "oss", "aliyun_v4_request"}
	credential, signature, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "OSS4-HMAC-SHA256 Credential="), ",Signature=")

	var query []string
	for name, values := range r.URL.Query() {
		query = append(query, strings.TrimSuffix(escape(name)+"="+escape(values[0]), "="))
	}
	slices.Sort(query)
	canonical := strings.Join([]string{
		r.Method, strings.ReplaceAll(escape(r.URL.Path), "%2F", "/"), strings.Join(query, "&"),
		headerLines(r.Header, "x-oss-", "content-type", "content-md5"), "", "UNSIGNED-PAYLOAD",
	}, "\n")
	key := []byte("aliyun_v4" + Secret)
	for _, part := range append(scope, fmt.Sprintf("OSS4-HMAC-SHA256\n%s\n%s\n%x", stamp, strings.Join(scope, "/"), sha256.Sum256([]byte(canonical)))) {
		key = mac(sha256.New, key, part)
	}
	switch id, signedScope, _ := strings.Cut(credential, "/"); {
	case id != KeyID:
		return "InvalidAccessKeyId"
	case signedScope != strings.Join(scope, "/"):
		return "InvalidArgument"
	case signature != fmt.Sprintf("%x", key):
		return "SignatureDoesNotMatch"
	case r.Header.Get("X-Oss-Security-Token") != s.options.Token:
		return "InvalidSecurityToken"
	}
	return ""
}

// judgeSMQ is judgeOSS for the queue, whose signature covers the raw request URI.
func (s *Server) judgeSMQ(r *http.Request) (code string) {
	h := r.Header
	text := strings.Join([]string{r.Method, h.Get("Content-MD5"), h.Get("Content-Type"), h.Get("Date"), headerLines(h, "x-mns-") + r.RequestURI}, "\n")
	date, err := http.ParseTime(h.Get("Date"))
	switch id, signature, _ := strings.Cut(strings.TrimPrefix(h.Get("Authorization"), "MNS "), ":"); {
	case id != KeyID:
		return "InvalidAccessKeyId"
	case signature != base64.StdEncoding.EncodeToString(mac(sha1.New, []byte(Secret), text)):
		return "SignatureDoesNotMatch"
	case err != nil || time.Since(date).Abs() > 15*time.Minute:
		return "TimeExpired"
	case h.Get("X-Mns-Version") != "2015-06-06":
		return "InvalidArgument"
	case h.Get("Security-Token") != s.options.Token:
		return "InvalidSecurityToken"
	}
	return ""
}
