package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Problem is a fault or a doubt at a place in a file. Line and Column count from 1, and are 0 if unknown.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Warning bool   `json:"warning"`
	// Message has the form "what is wrong; what to do".
	Message string `json:"message"`
	// Unstartable says that the fault is a plugin's, which cannot be started.
	Unstartable bool `json:"unstartable,omitempty"`
	// Source is the line as it is written. It is empty if that may show a secret.
	Source string `json:"-"`
}

// Place returns file:line:column.
func (p Problem) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

func (p Problem) String() string {
	if p.Warning {
		return p.Place() + ": warning: " + p.Message
	}
	return p.Place() + ": " + p.Message
}

// Excerpt returns the line with a caret under the fault, or nothing.
func (p Problem) Excerpt() string {
	const margin = 80
	line, at := []rune(p.Source), p.Column-1
	if len(line) == 0 || at < 0 || at > len(line) {
		return ""
	}
	from := max(at-margin, 0)
	shown := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(line[from:min(at+margin, len(line))]))
	return fmt.Sprintf("%5d | %s\n      | %s^\n", p.Line, shown, strings.Repeat(" ", at-from))
}

// Problems is all that was found in one config, in the order of its files.
type Problems []Problem

// Faults returns the problems that are not mere warnings.
func (ps Problems) Faults() Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Warning })
}

// Err returns the faults as one error, or nil.
func (ps Problems) Err() error {
	if faults := ps.Faults(); len(faults) > 0 {
		return faults
	}
	return nil
}

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// tidy sorts the problems, drops those that aliases repeat, and takes the secrets out.
func (ps Problems) tidy(secrets *Redactor) Problems {
	for i := range ps {
		p := &ps[i]
		if p.Message = secrets.Redact(p.Message); secrets.Redact(p.Source) != p.Source {
			p.Source = ""
		}
	}
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return slices.Compact(ps)
}
