package item

import (
	"slices"
	"strings"
)

// Scope knows which names in $meta the pipelines write. Those depend on the body, unlike the input's own.
type Scope struct{ written []string }

// Write notes that a processor writes the field.
func (s *Scope) Write(f Field) {
	if name := f.metaName(); f.part == ReadsMeta && !slices.Contains(s.written, name) {
		s.written = append(s.written, name)
	}
}

// WritesMeta reports whether any processor writes to $meta.
func (s *Scope) WritesMeta() bool { return len(s.written) > 0 }

// Reads returns what the field's value depends on.
func (s *Scope) Reads(f Field) Reads {
	if f.part == ReadsMeta && s.WritesMeta() && (f.path == "" || slices.Contains(s.written, f.metaName())) {
		return ReadsMeta | ReadsBody
	}
	return f.Part()
}

func (f Field) metaName() string {
	name, _, _ := strings.Cut(string(f.path), ".")
	return name
}
