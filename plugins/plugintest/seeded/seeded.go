// Package seeded runs property tests that try the same cases every time.
package seeded

import (
	"flag"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// Check is rapid.Check for a number of cases. The flags -rapid.seed and -rapid.checks choose others. Tests that
// call it must not be parallel.
func Check(t *testing.T, cases int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(cases), "rapid.nofailfile": "true"} {
		if setting := flag.Lookup(name); setting.Value.String() == setting.DefValue {
			if err := setting.Value.Set(value); err != nil {
				t.Fatal(err)
			}
			defer setting.Value.Set(setting.DefValue) //nolint:errcheck // it had that value
		}
	}
	rapid.Check(t, property)
}
