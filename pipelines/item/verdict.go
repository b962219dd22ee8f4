package item

import "github.com/datastream-director/datastream/plugins/record"

// Verdict says whether a record goes on, and if not, why.
type Verdict uint8

// The verdicts. Of several, the greatest stands.
const (
	Passed   Verdict = iota
	Skipped          // by metadata alone: the target is left as it is
	Excluded         // by the body: what was written for the record earlier must go
)

func (v Verdict) String() string { return [...]string{"passed", "skipped", "excluded"}[v] }

// Probe returns an item of which only the input and the namespace are known.
func Probe(input, namespace string) *Item {
	it := NewWorkspace(input).Begin(&record.Record{Op: record.Drop, Namespace: namespace})
	it.Withhold(^(ReadsInput | ReadsNamespace | ReadsDatabase | ReadsCollection))
	return it
}
