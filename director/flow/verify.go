package flow

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/datastream-director/datastream/director/config"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/monitor"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/flow/verify"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/settings"
	"github.com/datastream-director/datastream/plugins/wait"
)

// Verify returns a report for each target. It fails if an input is restarted meanwhile.
func (e *Engine) Verify(ctx context.Context, v verify.Request) ([]verify.Report, error) {
	e.verifying.RLock()
	defer e.verifying.RUnlock()
	t := e.running.Load()
	if t.config == nil {
		return nil, errors.New("no config is running")
	}
	var reports []verify.Report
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

func (e *Engine) verifyTarget(ctx context.Context, t *topology, name string, v verify.Request) (verify.Report, error) {
	total := verify.Report{Target: name, Skipped: true}
	for _, in := range t.config.Inputs {
		s := t.inputs[in.Name]
		l := s.Plan().LinkTo(name)
		if l == nil {
			continue
		}
		if reason := verify.Unverifiable(in, l.Target); reason != "" {
			total.Note("%s", reason)
			continue
		}
		report, err := verify.Run(ctx, s, name, v)
		if err != nil {
			return total, err
		}
		total.Add(report)
	}
	if total.Skipped || !v.IsWhole() {
		return total, nil
	}
	drift := &monitor.Drift{Time: time.Now(), Compared: total.Compared, Missing: total.Left.Missing, Stale: total.Left.Stale, Extra: total.Left.Extra}
	e.meters.Of(pb.KindTarget, name).Drift.Store(drift)
	return total, e.store.Apply(ctx, state.Changes{state.JSON(state.Drifts.Key(e.scope.OwnName(name)), drift)})
}

// verifyOnSchedule returns the work of a target's verify_cron.
func (e *Engine) verifyOnSchedule(o *deliver.Target) func(running, alive context.Context) {
	name := o.Config.Name
	return func(running, _ context.Context) {
		var last monitor.Drift
		if found, err := state.GetJSON(running, e.store, state.Drifts.Key(e.scope.OwnName(name)), &last); found && err == nil {
			e.meters.Of(pb.KindTarget, name).Drift.CompareAndSwap(nil, &last)
		}
		if o.Config.VerifySchedule == nil || e.once || e.idle != nil ||
			e.changed.Until(running, func() bool { return e.running.Load().targets[name] == o }) != nil {
			return
		}
		schedule := &config.Component{Kind: "verify", Spec: o.Config.Spec, Schedule: o.Config.VerifySchedule}
		schedule.Name = e.scope.OwnName(name)
		for running.Err() == nil {
			if task.AtNextTick(running, e.store, schedule, new(atomic.Pointer[time.Time]), time.Now(), func() error { return e.verifyAndLog(running, o) }) != nil {
				_ = wait.For(running, monitor.CheckInterval) // the loop ends with running
			}
		}
	}
}

// verifyAndLog fails only where it is worth trying again soon.
func (e *Engine) verifyAndLog(ctx context.Context, o *deliver.Target) error {
	reports, err := e.Verify(ctx, verify.Request{Target: o.Config.Name})
	switch {
	case errors.Is(err, verify.ErrCopying), errors.Is(err, read.ErrInterrupted), ctx.Err() != nil:
		return err
	case err != nil:
		o.Log.Warn("a scheduled verify failed, and is tried again when it is next due", "error", err)
	case reports[0].Skipped:
		o.Log.Warn("verify_cron is set, but the target cannot be verified", "reasons", reports[0].Notes)
	case reports[0].Drift() > 0:
		r := reports[0]
		o.Log.Warn("the target has drifted; run director verify --repair", "compared", r.Compared, "missing", r.Missing, "stale", r.Stale, "extra", r.Extra)
	default:
		o.Log.Info("verified", "compared", reports[0].Compared)
	}
	return nil
}
