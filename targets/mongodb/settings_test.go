package mongodb

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/sdk"
	"github.com/datastream-director/datastream/plugins/settings"
)

func parse(t *testing.T, properties string) (*target, settings.Problems) {
	t.Helper()
	if !strings.Contains(properties, "uri:") {
		properties += ", uri: 'mongodb://127.0.0.1:1'"
	}
	s, problems := settings.Parse[Settings]("{" + properties + "}")
	if problems != nil {
		t.Fatal(problems)
	}
	return configure(s, &sdk.Env{Name: "store", Log: slog.New(slog.DiscardHandler)})
}

func newTarget(t *testing.T, properties string) *target {
	t.Helper()
	target, problems := parse(t, properties)
	if problems != nil {
		t.Fatal(problems)
	}
	return target
}

func TestDefaults(t *testing.T) {
	target := newTarget(t, "database: d, collection: c, max_retries: 0")
	s, traits := target.settings, target.Traits()
	if s.Timeout.Duration != 30*time.Second || s.retries() != 3 || s.RetryDelay.Duration != time.Second || s.DefaultValue != "unknown" ||
		s.TimeSeries != (TimeSeries{TimeField: "@timestamp", Granularity: "seconds"}) {
		t.Errorf("settings: %+v", s)
	}
	if traits.BatchSize != 1000 || traits.MaxBytes != 16777216 || traits.Keeps != pb.TargetTraits_KEEPS_LATEST ||
		!traits.IdIsDefault || traits.Id.Text != "{$typed_key}" || traits.Container[1].OnMissing != pb.Name_ON_MISSING_DEAD_LETTER {
		t.Errorf("traits: %v", traits)
	}
}

func TestWaitsDoubleUpToThirtySeconds(t *testing.T) {
	s := newTarget(t, "database: d, collection: c, retry_delay: 2").settings
	for retry, want := range map[int]time.Duration{0: 2, 1: 4, 3: 16, 4: 30, 900: 30} {
		if got := s.longestWait(retry); got != want*time.Second {
			t.Errorf("retry %d waits up to %v, want %d s", retry, got, want)
		}
	}
}

func TestLintAcceptsOddButLegalNames(t *testing.T) {
	for _, properties := range []string{
		"database: '{$database}_copy', collection: '{$collection}'",
		"database: 'logs_{when:%Y.%m}', collection: 'a.b c-{x.y}'",
		"database: " + strings.Repeat("d", 63) + ", collection: " + strings.Repeat("c", 191),
		"database: d, collection: systems",
	} {
		if _, problems := parse(t, properties); problems != nil {
			t.Errorf("%s: %v", properties, problems)
		}
	}
}

func TestLintWarnsOfSettingsWithNoEffect(t *testing.T) {
	_, problems := parse(t, "database: d, collection: '{c}', collection_fallback: other, timeseries: {meta_field: host}")
	if len(problems) != 2 || problems.Err() != nil {
		t.Errorf("got %v, want two warnings", problems)
	}
}

func TestNameFaults(t *testing.T) {
	plain := newTarget(t, "database: '{d}', collection: '{c}'").settings
	series := newTarget(t, "database: '{d}', collection: '{c}', timeseries: {status: true}").settings
	for _, c := range []struct {
		settings             Settings
		database, collection string
		usable               bool
	}{
		{plain, "d", strings.Repeat("c", 253), true},
		{plain, "d", strings.Repeat("c", 254), false},
		{series, "d", strings.Repeat("c", 238), true},
		{series, "d", strings.Repeat("c", 239), false},
		{plain, strings.Repeat("d", 64), "c", false},
		{plain, "Admin", "c", false},
		{plain, "d", "system.users", false},
		{plain, "d", ".hidden", false},
		{plain, "d", "", false},
	} {
		if fault := c.settings.nameFault(c.database, c.collection); (fault == "") != c.usable {
			t.Errorf("%s.%s (%d bytes): got %q", c.database, c.collection, len(c.collection), fault)
		}
	}
}

func TestNamePatternTakesTextAsText(t *testing.T) {
	pattern := namePattern("a.(b)_{site}")
	if !pattern.MatchString("a.(b)_north\n1") || pattern.MatchString("axb_north") || pattern.MatchString("old_a.(b)_north") {
		t.Errorf("pattern %v", pattern)
	}
}
