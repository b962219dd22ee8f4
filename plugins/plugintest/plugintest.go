// Package plugintest is the conformance suite for inputs, targets and processors. It runs a plugin's binary and
// talks to it over the real protocol, so the plugin may be written in any language. `director plugin test` runs
// the same suite.
//
// The suite really reads, commits and writes, so give the plugin a source or a destination that is there for tests.
package plugintest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/datastream-director/datastream/plugins/process"
	pb "github.com/datastream-director/datastream/plugins/proto"
)

// Subject is a plugin to test.
type Subject struct {
	process.Executable
	// Properties are its settings, as YAML. For an input they must name a source that holds some records and
	// does not change during the test.
	Properties string
	// Dir is where relative paths in its settings start.
	Dir string
	// Stored, if set, returns all that a target holds, as text in which its records' string values can be found.
	Stored func(context.Context) (string, error)
	// Patience bounds each check. Unset, it is one minute.
	Patience time.Duration
}

// Outcome is how a check ended.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "passed"
	Failed Outcome = "failed"
	// Inapplicable is the outcome of a check on something that the plugin does not claim to do.
	Inapplicable Outcome = "inapplicable"
)

// Result is the outcome of one check, and the reason if it did not pass.
type Result struct {
	Check   string  `json:"check"`
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

// Report is what the suite found.
type Report struct {
	Kind    string   `json:"kind"`
	Type    string   `json:"type"`
	Passed  bool     `json:"passed"`
	Results []Result `json:"checks"`
}

// check is one demand. Each gets a process of its own, so that a crash fails no other.
type check struct {
	name string
	run  func(*trial, context.Context) error
}

// inapplicable is the error of a check that does not apply.
type inapplicable string

func (i inapplicable) Error() string { return string(i) }

// Run runs every check that suits the plugin's kind. It ends early if the plugin cannot be made ready.
func Run(ctx context.Context, subject Subject) Report {
	report := Report{Passed: true}
	discard, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return Report{Results: []Result{{"starts", Failed, err.Error()}}}
	}
	defer discard.Close()
	subject.Stdout = cmp.Or(subject.Stdout, discard)
	t := &trial{Subject: subject}
	for _, c := range readinessChecks() {
		report.add(c.name, t.attempt(ctx, c))
		if report.Kind, report.Type = t.description.GetKind(), t.description.GetType(); !report.Passed {
			return report
		}
	}
	ofKind := map[string][]check{pb.KindInput: inputChecks(), pb.KindTarget: targetChecks(), pb.KindProcessor: processorChecks()}
	for _, c := range append(lifeChecks(), ofKind[report.Kind]...) {
		report.add(c.name, t.attempt(ctx, c))
	}
	return report
}

func (r *Report) add(name string, err error) {
	result := Result{Check: name, Outcome: Passed}
	if reason, ok := errors.AsType[inapplicable](err); ok {
		result.Outcome, result.Reason = Inapplicable, string(reason)
	} else if err != nil {
		result.Outcome, result.Reason, r.Passed = Failed, err.Error(), false
	}
	r.Results = append(r.Results, result)
}

// trial is one run of the suite: what it has learned of the plugin, and the process of the current check.
type trial struct {
	Subject
	description *pb.Description
	settings    []byte
	traits      *pb.ConfigureResponse
	plugin      *process.Process
}

func (t *trial) attempt(ctx context.Context, c check) error {
	patience := cmp.Or(t.Patience, time.Minute)
	deadline := time.Now().Add(patience)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	defer t.kill()
	err := t.restart(ctx)
	if err == nil {
		err = c.run(t, ctx)
	}
	// The plugin knows the deadline too, and may be the first to notice it.
	if err != nil && !time.Now().Before(deadline) {
		return fmt.Errorf("it was not done within %s: %w", patience, err)
	}
	return err
}

// restart kills the process, as director may at any moment, and starts another with the settings if they are known.
func (t *trial) restart(ctx context.Context) (err error) {
	t.kill()
	if t.plugin, err = process.Start(ctx, t.Executable, slog.New(slog.DiscardHandler)); err != nil || t.settings == nil {
		return err
	}
	_, err = t.configure(ctx)
	return err
}

func (t *trial) kill() {
	if t.plugin != nil {
		t.plugin.Stop(process.ErrDone)
	}
}

// pause waits a little before something is tried again, and reports whether there is time left to try.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(20 * time.Millisecond):
		return true
	}
}
