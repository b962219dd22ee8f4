package rebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/datastream-director/datastream/director/flow/copies"
	"github.com/datastream-director/datastream/director/flow/deadletter"
	"github.com/datastream-director/datastream/director/flow/deliver"
	"github.com/datastream-director/datastream/director/flow/read"
	"github.com/datastream-director/datastream/director/flow/task"
	"github.com/datastream-director/datastream/director/flow/verify"
	"github.com/datastream-director/datastream/director/host"
	"github.com/datastream-director/datastream/director/state"
	pb "github.com/datastream-director/datastream/plugins/proto"
	"github.com/datastream-director/datastream/plugins/wait"
)

// setback turns a rebuild from its course, for a reason that the user must hear.
type setback struct {
	error
	to Phase
}

func holdf(format string, args ...any) error { return setback{fmt.Errorf(format, args...), PhaseHeld} }

// drive takes a rebuild from phase to phase, until it has no more work or ctx ends.
func (m *Manager) drive(ctx context.Context, target string) {
	for pause := task.NewBackoff(); ; {
		r := m.get(target)
		if !r.Phase.HasWork() {
			return
		}
		next, err := m.advance(ctx, &r)
		if turn, ok := errors.AsType[setback](err); ok && ctx.Err() == nil {
			next, r.Cause, err = turn.to, m.Secrets.Redact(turn.Error()), nil
		}
		if err == nil && next != m.get(target).Phase {
			r.Phase, r.Trouble = next, ""
			err = m.save(ctx, r)
		}
		if ctx.Err() != nil {
			return
		} else if err == nil {
			pause.Reset()
			continue
		}
		if r = m.get(target); r.Trouble != m.Secrets.Redact(err.Error()) {
			r.Trouble = m.Secrets.Redact(err.Error())
			m.set(r)
			m.Log.Warn("a rebuild has failed, and will keep trying", "target", target, "error", err)
		}
		if wait.For(ctx, pause.NextBackOff()) != nil {
			return
		}
	}
}

// advance does the work of a rebuild's phase, and returns the next.
func (m *Manager) advance(ctx context.Context, r *Rebuild) (Phase, error) {
	t := m.Engine.Running()
	if t.Targets[r.Target] == nil && r.Phase != PhaseFinishing {
		return "", fmt.Errorf("target %s is not in use; switch it back on", r.Target)
	}
	if (t.Targets[r.successor()] != nil) != r.Phase.hasSuccessor() {
		if err := m.Engine.Reapply(ctx); err != nil {
			return "", err
		}
	}
	switch r.Phase {
	case PhaseStarting:
		return PhaseFilling, m.Engine.Copy(ctx, r.successor()) // which is due even where copies are turned off
	case PhaseFilling:
		return m.awaitFilled(ctx, r)
	case PhaseVerifying:
		err := m.verifySuccessor(ctx, r)
		if errors.Is(err, verify.ErrCopying) || m.reshaped(r) {
			return PhaseFilling, wait.For(ctx, pollInterval)
		}
		return PhaseSwapping, err
	case PhaseSwapping:
		if err := m.swap(ctx, r); !errors.Is(err, deliver.ErrStillQueued) {
			return PhaseFinishing, err
		}
		return PhaseSwapping, nil
	case PhaseCancelling:
		return m.cancel(ctx, r)
	}
	return PhaseDone, m.forgetSuccessor(ctx, r)
}

func (m *Manager) reshaped(r *Rebuild) bool {
	o := m.Engine.Running().Targets[r.Target]
	return o != nil && o.Config.Traits.Shape != r.Shape
}

func (m *Manager) awaitFilled(ctx context.Context, r *Rebuild) (Phase, error) {
	for !m.reshaped(r) {
		t, filled := m.Engine.Running(), true
		for _, in := range t.Config.Feeding(r.successor()) {
			served, err := copies.LoadCoverage(ctx, m.Store, in.Name)
			if err != nil {
				return "", err
			}
			if s := t.Inputs[in.Name]; s != nil && s.Failed() {
				return "", holdf("input %s has stopped: %w", in.Name, s.Trouble())
			}
			filled = filled && !slices.Contains(served.Awaiting, r.successor())
		}
		if err := m.hindrance(ctx, t.Targets[r.successor()]); err != nil || filled {
			return PhaseVerifying, err
		}
		if err := wait.For(ctx, pollInterval); err != nil {
			return "", err
		}
	}
	m.Log.Info("the shape of a target has changed, so its rebuild starts again", "target", r.Target)
	r.Again = true
	return PhaseCancelling, nil
}

// hindrance returns what is wrong with a successor. One that would hold its inputs up for good is given up, since
// what serves would grow stale.
func (m *Manager) hindrance(ctx context.Context, successor *deliver.Target) (err error) {
	if successor == nil {
		return read.ErrInterrupted
	}
	if successor.Health.Failing() {
		if err = successor.Health.Trouble(); errors.Is(err, host.ErrFatal) {
			return setback{err, PhaseCancelling}
		}
		return err
	}
	if !m.Letters.Full() {
		return nil
	}
	var refused error
	err = state.Letters(ctx, m.Store, "", func(l *state.Letter, _ int) bool {
		if l.Target == successor.Config.Name {
			refused = setback{fmt.Errorf("the new documents' dead letters have reached dead_letter_limit; one says: %s", l.Reason), PhaseCancelling}
		}
		return refused == nil
	})
	return cmp.Or(refused, err, errors.New(deadletter.FullAdvice))
}

func (m *Manager) cancel(ctx context.Context, r *Rebuild) (Phase, error) {
	o := m.Engine.Running().Targets[r.Target]
	if o == nil {
		return "", read.ErrInterrupted
	}
	_, err := rebuildStep(ctx, o, &pb.RebuildRequest{Step: pb.RebuildRequest_STEP_CANCEL, Suffix: r.Suffix})
	if err = cmp.Or(err, m.forgetSuccessor(ctx, r)); err != nil || !r.Again {
		return PhaseCancelled, err
	}
	next, err := m.begin(ctx, r.Target)
	if err != nil {
		return "", setback{err, PhaseCancelled}
	}
	next.Force = r.Force
	*r = next
	return PhaseStarting, nil
}

// verifySuccessor compares the successor with the source, and mends what differs.
func (m *Manager) verifySuccessor(ctx context.Context, r *Rebuild) error {
	if err := m.Engine.Replay(ctx, r.successor()); err != nil { // their cause may be mended
		return err
	}
	reports, err := m.Engine.Verify(ctx, verify.Request{Target: r.successor(), Repair: true})
	if errors.Is(err, host.ErrFatal) {
		return setback{err, PhaseHeld}
	} else if err != nil || r.Force {
		return err
	}
	letters, fresh := 0, 0
	err = state.Letters(ctx, m.Store, "", func(l *state.Letter, _ int) bool {
		if l.Target == r.successor() {
			if letters++; !m.Letters.Has(l, r.Target) {
				fresh++
			}
		}
		return true
	})
	if err == nil && fresh > 0 {
		return holdf("%d of the documents that serve now cannot be written anew; see director dead-letters list --target %s", fresh, r.successor())
	}
	for _, report := range reports {
		if report.Skipped {
			return holdf("the new documents cannot be verified: %s", strings.Join(report.Notes, "; "))
		} else if report.Drift() > int64(letters) {
			return holdf("%d of the new documents differ from the source, even after a repair; see director verify --target %s", report.Drift(), r.successor())
		}
	}
	return err
}

// swap pauses the inputs, so that both sides hold the same and the successor's state can become the target's.
//
// If it is cut short, the inputs go on feeding both. That is harmless even after the server has swapped, since the
// same records then go to the same place twice.
func (m *Manager) swap(ctx context.Context, r *Rebuild) error {
	m.Engine.Lock()
	defer m.Engine.Unlock()
	t := m.Engine.Running()
	o, inputs := t.Targets[r.Target], t.Config.Feeding(r.successor())
	if o == nil || len(inputs) == 0 {
		return read.ErrInterrupted
	}
	if err := o.Supervisor.Check(ctx); err != nil { // which spares the inputs a pause
		return err
	}
	if err := o.Flush(ctx); err != nil { // which keeps that pause short
		return err
	}
	containers, err := m.Claims.ContainersOf(ctx, t.Config, r.Target)
	if err != nil {
		return err
	}
	var names []string
	for _, in := range inputs {
		names = append(names, in.Name)
	}
	began := time.Now()
	blocked := slices.ContainsFunc(names, func(name string) bool { return t.Inputs[name] != nil && t.Inputs[name].Blocked() })
	defer m.Engine.Pause(ctx, names...)()
	drained := !blocked && time.Since(began) < task.DrainLimit && ctx.Err() == nil
	if err := o.Flush(ctx); err != nil {
		return err
	}
	response, err := rebuildStep(ctx, o, &pb.RebuildRequest{Step: pb.RebuildRequest_STEP_SWAP, Suffix: r.Suffix, Containers: containers, Force: r.Force})
	if errors.Is(err, host.ErrFatal) && drained { // otherwise one side may merely be ahead
		return setback{err, PhaseHeld}
	} else if err != nil {
		return err
	}
	r.Swapped = nil
	for _, s := range response.Swapped {
		r.Swapped = append(r.Swapped, Swapped{s.Container, s.Successor, s.Kept})
	}
	if err := m.inherit(ctx, r, names); err != nil {
		return err
	}
	r.Phase, r.Trouble = PhaseFinishing, ""
	return m.save(ctx, *r)
}
