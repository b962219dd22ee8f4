// Package migrate turns another tool's config into director's. Its packages know the tools, and this one holds
// what they share: settings with their places, the table of a tool's options, and the YAML that comes out.
//
// Nothing is left out in silence, because every setting is looked up in its tool's table afterwards. One that the
// table lacks, or that the conversion did not read, is reported.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/datastream-director/datastream/director/config"
)

// The limits on what is read.
const (
	maxFileBytes = 1 << 20
	MaxDepth     = 32
)

// CopiedRemedy is for a fault of syntax at a character that was not typed.
const CopiedRemedy = "replace the curly quotes, special spaces or other marks that come with text copied from a page"

// Place is a line of a file, or else a variable or a flag.
type Place struct {
	Source string `json:"source"`
	Line   int    `json:"line,omitempty"`
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s:%d", p.Source, p.Line)
}

// Errorf returns a fault that ends the import.
func (p Place) Errorf(format string, args ...any) error {
	return config.Problems{p.problem(format, args...)}
}

func (p Place) problem(format string, args ...any) config.Problem {
	return config.Problem{File: oneLine(p.Source), Line: p.Line, Column: min(p.Line, 1), Message: oneLine(fmt.Sprintf(format, args...))}
}

// Finding is something to tell the user about a place.
type Finding struct {
	Place
	Message string `json:"message"`
}

func (f Finding) String() string { return oneLine(f.Place.String()) + ": " + f.Message }

// oneLine keeps users' text from ending a comment or steering a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, variableInText.ReplaceAllString(text, "$${$1}"))
}

// Import is one conversion.
type Import struct {
	Config
	// File is the tool's config.
	File string
	// Env is the environment in which the tool runs.
	Env map[string]string

	faults      config.Problems
	gaps, notes []Finding
	secrets     []Secret
}

// Gap reports what is not carried over. The message has the form "what is wrong; what to do".
func (im *Import) Gap(at Place, format string, args ...any) {
	im.gaps = append(im.gaps, Finding{at, oneLine(fmt.Sprintf(format, args...))})
}

// Note adds a comment about something that is no failure.
func (im *Import) Note(at Place, format string, args ...any) {
	im.notes = append(im.notes, Finding{at, oneLine(fmt.Sprintf(format, args...))})
}

// Fault reports what the tool itself would refuse. No config comes out.
func (im *Import) Fault(at Place, format string, args ...any) {
	im.faults = append(im.faults, at.problem(format, args...))
}

func sorted(findings []Finding) []Finding {
	all := append([]Finding{}, findings...)
	slices.SortFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(all)
}

// ReadFile returns a file's text, without the marks and line ends that differ among editors.
func ReadFile(path string) (string, error) {
	f, err := os.Open(path)
	var data []byte
	if err == nil {
		defer f.Close()
		data, err = io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", Place{Source: path}.Errorf("the file cannot be read (%v); check its name and permissions", failure.Err)
	}
	if len(data) > maxFileBytes {
		return "", Place{Source: path}.Errorf("the file is larger than %d MiB; check that it is the right one", maxFileBytes>>20)
	}
	data, _ = (&encoding.Decoder{Transformer: textunicode.BOMOverride(textunicode.UTF8.NewDecoder())}).Bytes(data) // it replaces what is invalid
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if bad := strings.IndexAny(text, string(utf8.RuneError)+"\x00"+variableStart+variableEnd); bad >= 0 {
		return "", Place{path, 1 + strings.Count(text[:bad], "\n")}.Errorf("this is not UTF-8 text; save the file as UTF-8")
	}
	return text, nil
}

// Either returns one of two texts.
func Either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
