package flow

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/state"
	"github.com/datastream-director/datastream/pipelines"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/wait"
)

// Verification asks for targets to be compared with what their routes make of the sources.
type Verification struct {
	// Target is empty for all.
	Target string `json:"target,omitempty"`
	Repair bool   `json:"repair,omitempty"`
	// Sample is the share of the documents to compare, up to 1. 0 is all.
	Sample float64 `json:"sample,omitempty"`
	// Rate is the most documents to read in a second, from a source or a target. 0 is no limit.
	Rate int `json:"rate,omitempty"`
	// Progress, if set, is told of each number of documents that have been compared.
	Progress func(compared int64) `json:"-"`
}

func (v Verification) isWhole() bool { return v.Sample <= 0 || v.Sample >= 1 }

// ErrCopying reports a target that cannot be verified yet.
var ErrCopying = errors.New("it still awaits a copy; let director run until that is done, and verify then")

// Verify returns a report for each target. It fails if an input is restarted meanwhile.
func (e *Engine) Verify(ctx context.Context, v Verification) ([]Report, error) {
	e.verifying.RLock()
	defer e.verifying.RUnlock()
	t := e.running.Load()
	if t.config == nil {
		return nil, errors.New("no config is running")
	}
	var reports []Report
	var names []string
	for _, target := range t.config.Targets {
		if names = append(names, target.Name); v.Target != target.Name && (v.Target != "" || target.IsSuccessor()) {
			continue
		}
		report, err := e.verifyTarget(ctx, t, target.Name, v)
		if err != nil {
			return nil, redacted{fmt.Errorf("verify target %s: %w", target.Name, err), e.secrets}
		}
		reports = append(reports, report)
	}
	if reports == nil {
		return nil, fmt.Errorf("no target named %q is in use; %s", v.Target, settings.Suggest(v.Target, names))
	}
	return reports, nil
}

// redacted is an error that may be shown to a command.
type redacted struct {
	error
	secrets *config.Redactor
}

func (r redacted) Error() string { return r.secrets.Redact(r.error.Error()) }

func (r redacted) Unwrap() error { return r.error }

func (e *Engine) verifyTarget(ctx context.Context, t *topology, name string, v Verification) (Report, error) {
	total := Report{Target: name, Skipped: true}
	for _, in := range t.config.Inputs {
		s := t.sources[in.Name]
		l := s.currentPlan().linkTo(name)
		if l == nil {
			continue
		}
		if reason := unverifiable(in, l.Target); reason != "" {
			total.note("%s", reason)
			continue
		}
		report, err := verifyInput(ctx, s, name, v)
		if err != nil {
			return total, err
		}
		total.Add(report)
	}
	if total.Skipped || !v.isWhole() {
		return total, nil
	}
	drift := &Drift{Time: time.Now(), Compared: total.Compared, Missing: total.Left.Missing, Stale: total.Left.Stale, Extra: total.Left.Extra}
	e.meters.of(pb.KindTarget, name).drift.Store(drift)
	return total, e.store.Apply(ctx, state.Changes{state.JSON(state.Drifts.Key(e.part.ownName(name)), drift)})
}

// unverifiable returns why an input's documents in a target cannot be verified, if they cannot.
func unverifiable(in *config.Input, t *config.Target) string {
	switch {
	case !t.Mirrors():
		return "it keeps a log or a history, which the source as it is now says nothing about"
	case t.Options.Debug.DontSendLogs:
		return "it is a dry run"
	case !t.Traits.Compares:
		return "its plugin cannot compare documents"
	case !in.Traits.Changes:
		return fmt.Sprintf("input %s sends events, which cannot be read again", in.Name)
	case !in.Traits.LooksUp:
		return fmt.Sprintf("input %s cannot read documents again", in.Name)
	case t.Address.Reads()&(pipelines.ReadsTime|pipelines.ReadsOp|pipelines.ReadsBefore|pipelines.ReadsChanged) != 0:
		return "where it puts a document depends on the change that was made to it, which the source no longer tells"
	}
	return ""
}

// verifyInput audits what an input has written to one target, between two reads if the input does not follow.
func verifyInput(ctx context.Context, s *source, target string, v Verification) (report Report, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-s.ended:
			cancel(errInterrupted)
		case <-ctx.Done():
		}
	}()
	err = s.alone(ctx, func() error {
		return withAudit(ctx, s, target, v, func(a *audit) error {
			err := a.verify(ctx)
			report = a.report
			return err
		})
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return report, err
}

// verifyOnSchedule returns the work of an outlet's verify_cron.
func (e *Engine) verifyOnSchedule(o *outlet) func(running, alive context.Context) {
	name := o.target.Name
	return func(running, _ context.Context) {
		var last Drift
		if found, err := state.GetJSON(running, e.store, state.Drifts.Key(e.part.ownName(name)), &last); found && err == nil {
			e.meters.of(pb.KindTarget, name).drift.CompareAndSwap(nil, &last)
		}
		if o.target.VerifySchedule == nil || e.once || e.idle != nil ||
			e.changed.until(running, func() bool { return e.running.Load().outlets[name] == o }) != nil {
			return
		}
		schedule := &config.Component{Kind: "verify", Spec: o.target.Spec, Schedule: o.target.VerifySchedule}
		schedule.Name = e.part.ownName(name)
		for running.Err() == nil {
			if atNextTick(running, e.store, schedule, new(atomic.Pointer[time.Time]), time.Now(), func() error { return e.verifyAndLog(running, o) }) != nil {
				_ = wait.For(running, checkInterval) // the loop ends with running
			}
		}
	}
}

// verifyAndLog fails only where it is worth trying again soon.
func (e *Engine) verifyAndLog(ctx context.Context, o *outlet) error {
	reports, err := e.Verify(ctx, Verification{Target: o.target.Name})
	switch {
	case errors.Is(err, ErrCopying), errors.Is(err, errInterrupted), ctx.Err() != nil:
		return err
	case err != nil:
		o.log.Warn("a scheduled verify failed, and is tried again when it is next due", "error", err)
	case reports[0].Skipped:
		o.log.Warn("verify_cron is set, but the target cannot be verified", "reasons", reports[0].Notes)
	case reports[0].Drift() > 0:
		r := reports[0]
		o.log.Warn("the target has drifted; run director verify --repair", "compared", r.Compared, "missing", r.Missing, "stale", r.Stale, "extra", r.Extra)
	default:
		o.log.Info("verified", "compared", reports[0].Compared)
	}
	return nil
}
