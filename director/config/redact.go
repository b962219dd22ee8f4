package config

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/datastream-director/datastream/plugins/settings"
)

// shortestSecret keeps a password such as "a" from masking parts of every word.
const shortestSecret = 4

var (
	uriPassword = regexp.MustCompile(`://[^:/@\s]*:(\S+)@`)
	// looksSecret finds a secret on a line that could not be understood, as under a misspelled key.
	looksSecret = regexp.MustCompile(`(?i)(pas+w|pass|pwd|secret|token|key|authorization)\w*["']?\s*:\s*["']?[^\s"'$]|://[^:/@\s]*:[^$\s]\S*@`)
)

// Redactor masks secrets in text. It is safe for concurrent use, and its zero value masks nothing.
type Redactor struct {
	mu       sync.Mutex
	known    []string
	replacer atomic.Pointer[strings.Replacer]
}

// Add makes secrets known, for good: one that a reload has replaced may still be in an error on its way.
func (r *Redactor) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		unescaped, _ := url.PathUnescape(secret)
		for _, spelling := range []string{secret, quoted[1 : len(quoted)-1], url.QueryEscape(secret), url.PathEscape(secret), unescaped} {
			if len(spelling) >= shortestSecret {
				r.known = append(r.known, spelling)
			}
		}
	}
	// The longest go first, so that one secret within another leaves nothing of either.
	slices.SortFunc(r.known, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	r.known = slices.Compact(r.known)
	var pairs []string
	for _, spelling := range r.known {
		pairs = append(pairs, spelling, settings.Mask)
	}
	r.replacer.Store(strings.NewReplacer(pairs...))
}

// Redact returns text with a mask in place of each secret.
func (r *Redactor) Redact(text string) string {
	if replacer := r.replacer.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

// secretIn returns the part of a setting's value that is secret, if any.
func secretIn(value string, schema *settings.Schema) string {
	if schema.Format == settings.FormatSecret || strings.Contains(value, "PRIVATE KEY-----") {
		return value
	}
	if match := uriPassword.FindStringSubmatch(value); match != nil {
		return match[1]
	}
	return ""
}
