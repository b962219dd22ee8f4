// Package migrate tests director import: what it prints, and what that delivers.
package migrate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/datastream-director/datastream/cmd/internal/e2e"
)

var suite = e2e.NewSuite()

func TestMain(m *testing.M) { suite.Main(m) }

// imported saves what import prints as the project's config, with its secrets.
func imported(p *e2e.Project, status int, tool string, arguments ...string) e2e.Result {
	result := p.Run(status, append([]string{"import", tool, "--secrets-dir", "secrets"}, arguments...)...)
	p.Write("director.yaml", result.Stdout)
	return result
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%.4000s", part, text)
		}
	}
}

func decode(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	e2e.Check(t, decoder.Decode(&value))
	return value
}

// canonical writes a document with its keys in order, and a whole number without a fraction.
func canonical(t *testing.T, value any) string {
	var plain func(value any) any
	plain = func(value any) any {
		switch v := value.(type) {
		case map[string]any:
			for key := range v {
				v[key] = plain(v[key])
			}
		case []any:
			for i := range v {
				v[i] = plain(v[i])
			}
		case json.Number:
			if n, _ := new(big.Rat).SetString(string(v)); n.IsInt() {
				return json.Number(n.RatString())
			}
		}
		return value
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	e2e.Check(t, encoder.Encode(plain(value)))
	return strings.TrimSpace(text.String())
}

// A view is the documents in the indexes whose names hold a name, as sorted lines with DB in the name's place.
type view struct {
	t    *testing.T
	name string
	// settle takes out of a document what may differ from run to run.
	settle func(hit *e2e.Hit, body map[string]any)
}

func (v view) lines() (lines []string, err error) {
	hits, err := e2e.Hits(v.t.Context(), suite.Search(v.t), "*"+v.name+".*")
	for _, hit := range hits {
		body := decode(v.t, hit.Source).(map[string]any)
		if v.settle(&hit, body); hit.Routing != "" {
			hit.ID += " routed by " + hit.Routing
		}
		lines = append(lines, strings.ReplaceAll(hit.Index+" "+hit.ID+" "+canonical(v.t, body), v.name, "DB"))
	}
	slices.Sort(lines)
	return lines, err
}

// holds returns a check that the indexes have just these lines.
func (v view) holds(want string) func() error {
	want = strings.Join(slices.Sorted(strings.SplitSeq(strings.TrimSpace(want), "\n")), "\n")
	return func() error {
		lines, err := v.lines()
		if got := strings.Join(lines, "\n"); err == nil && got != want {
			return fmt.Errorf("the indexes hold\n%s\nand not\n%s", got, want)
		}
		return err
	}
}
