package config

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"html"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/plugins/rawbson"
	"github.com/datastream-director/datastream/plugins/settings"
)

const (
	// shortestSecret keeps a password such as "a" from masking parts of every word.
	shortestSecret = 4
	// shortestLine is that for one line of a secret that has several.
	shortestLine = 16
)

// Redactor masks secrets in text. It is safe for concurrent use, and its zero value masks nothing.
type Redactor struct {
	mu       sync.Mutex
	known    map[string]bool
	replacer atomic.Pointer[strings.Replacer]
}

// Add makes secrets known, for good: one that a reload has replaced may still be in an error on its way.
func (r *Redactor) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = map[string]bool{}
	}
	for _, secret := range secrets {
		for _, part := range partsOf(secret) {
			for _, spelling := range spellingsOf(part) {
				r.known[spelling] = true
			}
		}
	}
	// The longest go first, so that one secret within another leaves nothing of either.
	var pairs []string
	for _, spelling := range slices.SortedFunc(maps.Keys(r.known), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, spelling, settings.Mask)
	}
	r.replacer.Store(strings.NewReplacer(pairs...))
}

// AddPassword makes known the secrets in a URI that is given outside the config.
func (r *Redactor) AddPassword(uri string) { r.Add(uriSecrets(uri)...) }

// Redact returns text with a mask in place of each secret.
func (r *Redactor) Redact(text string) string {
	if replacer := r.replacer.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

var authScheme = regexp.MustCompile(`^(?i:basic|bearer|apikey|token) +`)

// partsOf returns a secret, and what may be shown of it once a client or a server has taken it apart.
func partsOf(secret string) []string {
	unescaped, _ := url.PathUnescape(secret)
	parts := []string{secret, unescaped, authScheme.ReplaceAllString(strings.TrimSpace(secret), "")}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine {
			parts = append(parts, line)
		}
	}
	slices.Sort(parts)
	return slices.DeleteFunc(slices.Compact(parts), func(part string) bool { return len(part) < shortestSecret })
}

// spellingsOf returns text as it stands in an error, in JSON, YAML or XML, in a URL, and in a header.
func spellingsOf(text string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	forHTML, _ := json.Marshal(text)
	inJSON, inQuery := inner(string(rawbson.AppendQuoted(nil, []byte(text)))), url.QueryEscape(text)
	spellings := []string{
		text, inner(strconv.Quote(text)), inner(strconv.QuoteToASCII(text)), inner(strconv.Quote(inJSON)),
		inJSON, inner(string(forHTML)), strings.ReplaceAll(inJSON, "/", `\/`), strings.ReplaceAll(text, "'", "''"), html.EscapeString(text),
		inQuery, strings.ReplaceAll(inQuery, "+", "%20"), url.PathEscape(text), url.User(text).String(),
	}
	// In base64 it follows a user's name of any length. These are the characters that depend on it alone.
	for before := range 3 {
		encoded := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(" ", before) + text))
		spellings = append(spellings, encoded[(8*before+5)/6:8*(before+len(text))/6])
	}
	return spellings
}
