package processors

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/datastream-director/datastream/pipelines/item"
	"github.com/datastream-director/datastream/pipelines/script"
	"github.com/datastream-director/datastream/plugins/settings"
)

type scriptSettings struct {
	Source   string            `json:"source" doc:"JavaScript that sets module.exports to a function. Give source or path."`
	Path     settings.Path     `json:"path" doc:"A file that holds the script. An edit of it reloads the config."`
	Mode     string            `json:"mode" default:"map" enum:"map,filter" doc:"Whether the function returns the new document, or only whether the record goes on."`
	Rejected string            `json:"rejected" default:"delete" enum:"delete,keep" doc:"What a mirror does with its earlier copy of a document that a filter rejects."`
	Timeout  settings.Duration `json:"timeout" default:"5s" doc:"The limit for one call, without its queries. It may be up to a minute."`
}

func declareScript() Declaration {
	return router(scriptSettings.build, Declaration{
		Name:    "script",
		Own:     true, // that of Elasticsearch runs Painless
		Summary: "Runs a JavaScript function on each document. Monstache's mappers and filters run as they are.",
		Example: Example{
			`{ source: "module.exports = function (doc) { doc.count = doc.tags.length; return doc }" }`,
			`{"tags":["a","b"]}`,
			`{"tags":["a","b"],"count":2}`,
		},
		Differences: []string{"The language is JavaScript, not Painless. See [scripts](../scripts.md)."},
	})
}

func (s scriptSettings) build(b *builder) flow {
	compiled, filters := s.compile(b), s.Mode == "filter"
	if s.Rejected == "keep" && !filters {
		b.refuse("rejected", "rejected is for a filter; add mode: filter, or remove it")
	}
	if compiled == nil {
		return func(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
			return append(out, it), item.Passed, nil
		}
	}
	b.step.include(Traits{Reads: compiled.Reads(), Drops: true, Excludes: s.Rejected != "keep"})
	run := compiled.Map
	if filters {
		run = compiled.Filter
	} else if compiled.Steers() {
		b.target("", item.Address.String())
	}
	return func(it *item.Item, out []*item.Item) ([]*item.Item, item.Verdict, error) {
		if !it.HasBody() {
			return append(out, it), item.Passed, nil
		}
		switch verdict, err := run(it); {
		case err != nil:
			return out, item.Passed, err
		case verdict == item.Passed:
			return append(out, it), verdict, nil
		case verdict == item.Skipped || s.Rejected == "keep":
			it.Spare()
			return out, item.Skipped, nil
		}
		return out, item.Excluded, nil
	}
}

// compile returns nil after a fault.
func (s scriptSettings) compile(b *builder) *script.Script {
	if s.Timeout.Duration < time.Millisecond || s.Timeout.Duration > script.LongestTimeout {
		b.refuse("timeout", "timeout is out of range; give it between 1ms and 1m")
		s.Timeout.Duration = script.LongestTimeout
	}
	switch {
	case b.has("source") && b.has("path"):
		b.fault("path", "source and path both give the script; remove one")
	case b.has("source"):
		compiled, fault := script.Compile(b.owner.name+"#"+b.step.position, s.Source, s.Timeout.Duration)
		if fault != nil {
			b.report("source", settings.Problems{{Message: fault.Message, Offset: offsetOf(s.Source, fault)}})
		}
		return compiled
	case b.has("path"):
		return s.compileFile(b, string(s.Path))
	default:
		b.fault("", "there is no script; add source or path")
	}
	return nil
}

func (s scriptSettings) compileFile(b *builder, path string) *script.Script {
	source, err := readScript(path)
	b.owner.files = append(b.owner.files, File{path, source})
	if err != nil {
		b.fault("path", "the script cannot be read (%v); check its name, size and permissions", err)
		return nil
	}
	compiled, fault := script.Compile(filepath.Base(path), source, s.Timeout.Duration)
	if fault != nil && fault.Line > 0 {
		b.fault("path", "%s:%d:%d: %s", path, fault.Line, fault.Column, fault.Message)
	} else if fault != nil {
		b.fault("path", "%s: %s", path, fault.Message)
	}
	return compiled
}

func readScript(path string) (string, error) {
	const largest = 16 << 20
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	source, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), largest+1))
	switch {
	case len(source) > largest:
		return "", fmt.Errorf("%s is larger than %d MiB", path, largest>>20)
	case !utf8.Valid(source):
		return "", fmt.Errorf("%s is not saved as UTF-8", path)
	}
	return string(source), err
}

// offsetOf counts the characters before a fault, whose column counts bytes.
func offsetOf(source string, fault *script.Error) int {
	if fault.Line == 0 {
		return 0
	}
	rest := source
	for range fault.Line - 1 {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return utf8.RuneCountInString(source[:min(len(source)-len(rest)+fault.Column-1, len(source))])
}
