package plugintest_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/datastream-director/datastream/plugins/plugintest"
	"github.com/datastream-director/datastream/plugins/process"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

func TestMain(m *testing.M) {
	if os.Getenv(pb.Handshake().MagicCookieKey) != "" {
		(&fake{kind: os.Args[1], fault: os.Args[2], journal: os.Args[3], held: map[string]int64{}, texts: map[string]string{}}).serve()
		return
	}
	m.Run()
}

func subjectOf(t *testing.T, kind, fault string) plugintest.Subject {
	journal := filepath.Join(t.TempDir(), "journal")
	return plugintest.Subject{
		Executable: process.Executable{Path: os.Args[0], Args: []string{kind, fault, journal}},
		Patience:   5 * time.Second,
		Stored: func(context.Context) (string, error) {
			data, _ := os.ReadFile(journal) // a target that forgets never makes it
			return string(data), nil
		},
	}
}

type breakage struct{ kind, fault, check, reason string }

// The faults of the checks that every kind shares are each shown on one kind.
func sharedBreakages() []breakage {
	return []breakage{
		{"input", "prints", "starts", `printed "hello"`},
		{"sink", "", "describes itself", `its kind is "sink"`},
		{"input", "bad schema", "describes itself", "not JSON Schema"},
		{"target", "no id", "takes its properties", "no id template"},
		{"target", "unready", "is ready", "no server"},
		{"target", "shifting traits", "keeps its traits", "other traits"},
		{"processor", "takes anything", "refuses malformed settings", "not JSON"},
		{"processor", "outlives", "exits with director", "descriptor 3"},
	}
}

func breakages() []breakage {
	return []breakage{
		{"input", "empty", "sends sound records", "sent no records"},
		{"input", "sends lists", "sends sound records", "not one object"},
		{"input", "no keys", "sends sound records", "has no key"},
		{"input", "undeclared changes", "sends sound records", "is a change"},
		{"input", "counts from 0", "sends sound records", "count from 1"},
		{"input", "random keys", "repeats its keys", "other keys"},
		{"input", "runs ahead", "loses nothing in a crash", "was lost"},
		{"input", "finds anything", "looks up documents", "one delete"},
		{"input", "no positions", "resumes at the end", "4 records again"},
		{"input", "ignores Stop", "stops when asked", "not done within"},

		{"target", "needs records", "takes an empty batch", "panic: no records"},
		{"target", "only JSON", "takes JSON and BSON", "rejected a sound append"},
		{"target", "small messages", "takes a large batch", "larger than max"},
		{"target", "refuses duplicates", "takes a replay", "rejected a sound append"},
		{"target", "delete must find", "takes changes", "rejected a sound delete"},
		{"target", "one at a time", "takes concurrent writes", "busy"},
		{"target", "fails the batch", "confines a bad record", "malformed record alone"},
		{"target", "miscounts", "confines a bad record", "record 3 of 3"},
		{"target", "forgets", "keeps what it confirmed", "was gone"},
		{"target", "keeps the deleted", "lists what it holds", "[0 1 2] where [0 1]"},
		{"target", "last write wins", "ignores older versions", "lists version 10"},
		{"target", "sees no edit", "compares what it holds", "differs same same]"},
		{"target", "refuses repairs", "lets a repair win", "lost to a higher version"},

		{"processor", "needs records", "takes an empty batch", "panic: no records"},
		{"processor", "reverses", "answers each record in order", "keep the order"},
		{"processor", "omits", "answers each record in order", "20 records with 10"},
		{"processor", "mislabels", "answers each record in order", "not one object"},
		{"processor", "small messages", "takes a large batch", "larger than max"},
		{"processor", "one at a time", "takes concurrent calls", "busy"},
		{"processor", "fails the batch", "confines a bad record", "3 records failed"},
	}
}

func TestASoundPluginPassesEveryCheckAndEachHasABreakage(t *testing.T) {
	for _, kind := range pb.Kinds() {
		subject := subjectOf(t, kind, "")
		subject.Patience = 0
		report := plugintest.Run(t.Context(), subject)
		if !report.Passed || report.Kind != kind || report.Type != "fake" {
			t.Errorf("got %+v", report)
		}
		for _, r := range report.Results {
			shared := slices.ContainsFunc(sharedBreakages(), func(b breakage) bool { return b.check == r.Check })
			own := slices.ContainsFunc(breakages(), func(b breakage) bool { return b.check == r.Check && b.kind == kind })
			if r.Outcome != plugintest.Passed || !shared && !own {
				t.Errorf("%s: want %+v passed, and a broken plugin that fails it", kind, r)
			}
		}
	}
}

func TestEachBrokenPluginFailsItsCheck(t *testing.T) {
	for _, b := range append(sharedBreakages(), breakages()...) {
		t.Run(b.kind+" "+b.fault, func(t *testing.T) {
			t.Parallel()
			report := plugintest.Run(t.Context(), subjectOf(t, b.kind, b.fault))
			if report.Passed || !slices.ContainsFunc(report.Results, func(r plugintest.Result) bool {
				return r.Check == b.check && r.Outcome == plugintest.Failed && strings.Contains(r.Reason, b.reason)
			}) {
				t.Errorf("want %q to fail with %q, got %+v", b.check, b.reason, report)
			}
		})
	}
}

func TestUnfitPropertiesEndTheSuite(t *testing.T) {
	for properties, want := range map[string]string{"colour: red": `unknown field "colour"`, "{": "not YAML"} {
		subject := subjectOf(t, "target", "")
		subject.Properties = properties
		results := plugintest.Run(t.Context(), subject).Results
		if last := results[len(results)-1]; last.Check != "takes its properties" || !strings.Contains(last.Reason, want) {
			t.Errorf("%s: got %+v", properties, results)
		}
	}
}
