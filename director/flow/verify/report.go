package verify

import (
	"fmt"
	"slices"
)

// Report is what a verify has found in one target.
type Report struct {
	Target string `json:"target"`
	// Skipped says that nothing could be compared, for the reasons in Notes.
	Skipped bool `json:"skipped,omitempty"`
	// Compared counts the documents that the routes make of the source.
	Compared int64 `json:"compared"`
	Differences
	// Left are the differences that are still there, which without a repair is all.
	Left     Differences `json:"left"`
	Repaired int64       `json:"repaired"`
	// Pending documents differ, but have a change on its way.
	Pending int64 `json:"pending"`
	// Foreign documents are in the target, not in the source, and not known to be director's.
	Foreign int64 `json:"foreign"`
	// Unchecked source documents fail in a pipeline, or what becomes of them depends on more than their content.
	Unchecked int64     `json:"unchecked"`
	Examples  []Example `json:"examples,omitempty"`
	Notes     []string  `json:"notes,omitempty"`
}

// Differences counts the documents that a target lacks, holds in another state, and should not hold.
type Differences struct {
	Missing int64 `json:"missing"`
	Stale   int64 `json:"stale"`
	Extra   int64 `json:"extra"`
}

// Total adds them up.
func (d Differences) Total() int64 { return d.Missing + d.Stale + d.Extra }

func (d *Differences) include(more Differences) {
	d.Missing, d.Stale, d.Extra = d.Missing+more.Missing, d.Stale+more.Stale, d.Extra+more.Extra
}

// Example is one of the documents that a report counts.
type Example struct {
	// Kind is missing, stale, extra or foreign.
	Kind      string   `json:"kind"`
	Container string   `json:"container"`
	ID        string   `json:"id"`
	Fields    []string `json:"fields,omitempty"`
}

const examplesOfAKind, mostNotes, mostFields = 10, 20, 20

// Drift counts the differences that are left.
func (r *Report) Drift() int64 { return r.Left.Total() }

// Add takes in the report on another part of the same target.
func (r *Report) Add(more Report) {
	r.include(more.Differences)
	r.Left.include(more.Left)
	r.Skipped, r.Compared, r.Repaired = r.Skipped && more.Skipped, r.Compared+more.Compared, r.Repaired+more.Repaired
	r.Pending, r.Foreign, r.Unchecked = r.Pending+more.Pending, r.Foreign+more.Foreign, r.Unchecked+more.Unchecked
	for _, example := range more.Examples {
		r.show(example)
	}
	for _, note := range more.Notes {
		r.Note("%s", note)
	}
}

func (r *Report) show(example Example) {
	alike := 0
	for _, other := range r.Examples {
		if other.Kind == example.Kind {
			alike++
		}
	}
	if alike < examplesOfAKind {
		r.Examples = append(r.Examples, example)
	}
}

// Note adds a note, unless it is there already or there are too many.
func (r *Report) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(r.Notes) < mostNotes && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}
