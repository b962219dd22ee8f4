// Package settings turns one annotated struct into decoding, defaults, lint, JSON Schema and a reference page.
//
// A field is named by its json tag, and these tags describe it:
//
//	doc       what it does; every field needs one
//	default   its value when unset, as YAML
//	required  "true" if it must be set
//	enum      the allowed values, separated by commas
//	min, max  the bounds of a number, or the least number of items in a list
//
// An embedded struct adds its fields to the outer one.
package settings

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one fault in settings.
type Problem struct {
	// Field is the dotted path of the setting, with list items by number, as in tls.ca_name or urls.1.
	// It is empty for the settings as a whole.
	Field string
	// Message has the form "what is wrong; what to do".
	Message string
	// Offset counts the characters in the value before the fault, for a value with a syntax of its own.
	Offset int
	// Warning marks what is allowed but probably unwise.
	Warning bool
}

func (p Problem) String() string {
	if p.Field == "" {
		return p.Message
	}
	return p.Field + ": " + p.Message
}

// Problems collects faults, so that one run reports them all.
type Problems []Problem

// Add notes a fault in a field.
func (ps *Problems) Add(field, format string, args ...any) {
	*ps = append(*ps, Problem{Field: field, Message: fmt.Sprintf(format, args...)})
}

// Warn notes a doubt about a field.
func (ps *Problems) Warn(field, format string, args ...any) {
	*ps = append(*ps, Problem{Field: field, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Nest adds the problems of the settings found at field.
func (ps *Problems) Nest(field string, inner Problems) {
	for _, p := range inner {
		p.Field = Join(field, p.Field)
		*ps = append(*ps, p)
	}
}

// Err returns the faults as one error, or nil if there are only warnings.
func (ps Problems) Err() error {
	var faults []string
	for _, p := range ps {
		if !p.Warning {
			faults = append(faults, p.String())
		}
	}
	if faults == nil {
		return nil
	}
	return fmt.Errorf("%s", strings.Join(faults, "\n"))
}

// Join returns the path of a field within another. Either may be empty.
func Join(outer, inner string) string {
	if outer == "" || inner == "" {
		return outer + inner
	}
	return outer + "." + inner
}

// Item returns the path of an item in a list.
func Item(list string, index int) string { return Join(list, strconv.Itoa(index)) }

// Suggest returns the remedy for an unknown name: the nearest known one if it is close, or else the choices.
func Suggest(name string, known []string) string {
	const mostChoices = 12
	nearest, least := "", max(1, (len(name)+1)/3)+1
	for _, candidate := range known {
		if d := distance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) == 0:
		return "remove it"
	case len(known) > mostChoices:
		return "use one of " + strings.Join(known[:mostChoices], ", ") + " and others"
	}
	return "use one of " + strings.Join(known, ", ")
}

// distance counts typing mistakes, of which two swapped neighbours are one.
func distance(a, b string) int {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			if a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:] {
				return 1
			}
			break
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
